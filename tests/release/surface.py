"""Lists what this checkout offers to other programs. `python -m tests.release.surface` prints the list.

Each line is a subject, such as a flag or a field, and then the facts about it, separated by bars. A subject's
name begins with that of its parent. No module of the product is named here, so any of them may move.
"""

import inspect
import json
import os
import re
import sys
import typing
from argparse import BooleanOptionalAction
from collections import defaultdict
from enum import Enum
from pathlib import Path

import django
import yaml
from django.core.management import BaseCommand, get_commands, load_command_class
from django.test import Client
from django.urls import URLResolver, get_resolver

import rewardmodel
from tests.needs import ROOT

# Only a worker calls it.
INTERNAL_COMMANDS = {"runjob"}
DJANGO_COMMANDS_IN_THE_MANUAL = ("changepassword", "check")
LIMITS = {
    "minimum": "at least",
    "minLength": "length at least",
    "minItems": "length at least",
    "exclusiveMinimum": "over",
    "maximum": "at most",
    "maxLength": "length at most",
    "maxItems": "length at most",
    "exclusiveMaximum": "under",
}


def literal(value):
    """A value as JSON, with no bar in it and nothing that depends on where a class lives."""

    def plain(other):
        return str(other) if isinstance(other, Path) else "an object"

    return json.dumps(value, default=plain, sort_keys=True).replace("|", r"\u007c")


def commands():
    owners = get_commands()
    for name in DJANGO_COMMANDS_IN_THE_MANUAL:
        if name in owners:
            yield f"command {name}", []
    every_commands = set(BaseCommand().create_parser("", "")._option_string_actions)
    for name, app in owners.items():
        if app == "annotation" and name not in INTERNAL_COMMANDS:
            parser = load_command_class(app, name).create_parser("stepmark", name)
            yield from arguments(f"command {name}", parser, every_commands)


def arguments(command, parser, ignored=()):
    yield command, []
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        facts = ["required"] if action.required else []
        facts.append("a switch" if action.nargs == 0 else "takes a value")
        if action.nargs in ("+", "*"):
            facts.append("takes several values")
        if type(action).__name__ in ("_AppendAction", "_ExtendAction"):
            facts.append("may be repeated")
        facts += [f"accepts {literal(choice)}" for choice in action.choices or ()]
        if not action.required:
            # To a caller these are all the same: the flag is off, or the settings' own default holds.
            unset = action.default is False or action.default in (None, "", [], ())
            facts.append("default unset" if unset else f"default {literal(action.default)}")
        for name in action.option_strings or [f"argument-{positionals.index(action) + 1}"]:
            negated = isinstance(action, BooleanOptionalAction) and name.startswith("--no-")
            if name not in ignored:
                yield f"{command} {name}", [] if negated else facts


def fields(subject, schema, components, *, request, within=()):
    """The facts of a JSON schema, with references followed, so that a class's name is not among them."""

    def inner(name, part, seen=within):
        return fields(name, part, components, request=request, within=seen)

    if (reference := schema.get("$ref")) and reference not in within:
        yield from inner(subject, components[reference.rpartition("/")[2]], (*within, reference))
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from inner(subject, part)

    types = schema.get("type", [])
    facts = [types] if isinstance(types, str) else list(types)
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    if request:
        facts += [f"accepts {literal(value)}" for value in values]
        facts += [f"{words} {schema[key]}" for key, words in LIMITS.items() if key in schema]
        # A default that is an object has its fields' defaults, and may gain fields.
        if schema.get("default") is not None and not isinstance(schema["default"], dict):
            facts.append(f"default {literal(schema['default'])}")
    else:
        facts = ["may be null" if fact == "null" else fact for fact in facts]
        facts += [f"may be {literal(value)}" for value in values]
    yield subject, facts

    for name, part in schema.get("properties", {}).items():
        if name in schema.get("required", ()):
            yield f"{subject}.{name}", ["required" if request else "always there"]
        yield from inner(f"{subject}.{name}", part)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict) and schema[key]:
            yield from inner(f"{subject}.*", schema[key])


def routes(document):
    components = document.get("components", {}).get("schemas", {})
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"api {method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            # Generated clients name their methods after the operation.
            yield route, [f"operation {operation['operationId']}"]
            for parameter in operation.get("parameters", ()):
                if parameter["in"] != "path":
                    subject = f"{route} {parameter['in']}:{parameter['name']}"
                    yield subject, ["required"] if parameter.get("required") else []
                    yield from fields(subject, parameter["schema"], components, request=True)
            body = operation.get("requestBody", {})
            for media, content in body.get("content", {}).items():
                yield f"{route} body", [media, "required"] if body.get("required") else [media]
                yield from fields(f"{route} body", content["schema"], components, request=True)
            for status, response in operation["responses"].items():
                subject = "api 4XX" if status == "4XX" else f"{route} {status}"
                yield subject, list(response.get("content", ()))
                for content in response.get("content", {}).values():
                    yield from fields(subject, content["schema"], components, request=False)


def addresses(patterns, prefix="/"):
    for pattern in patterns:
        address = prefix + re.sub(r"<(\w+):\w+>", r"<\1>", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from addresses(pattern.url_patterns, address)
        elif "^" not in address:
            yield address


def pages():
    for address in addresses(get_resolver().url_patterns):
        # The schema lists the API's other routes.
        if not address.startswith(("/api/v1/projects/", "/api/v1/leases/")):
            yield f"page {address}", []


def variables():
    reading = re.compile(r'(?:\benv(?:\.\w+)?\(|environ\.get\(|getenv\(|environ\[)\s*"([A-Z][A-Z0-9_]+)"')
    for package in ("annotation", "rewardmodel"):
        for path in (ROOT / package).rglob("*.py"):
            for name in reading.findall(path.read_text()):
                yield f"variable {name}", []


def compose():
    text = (ROOT / "docker-compose.yml").read_text()
    for name in re.findall(r"(?<!\$)\$\{(\w+)", text):
        yield f"compose variable {name}", []
    for name, service in yaml.safe_load(text)["services"].items():
        facts = [f"volume {volume}" for volume in service.get("volumes", ())]
        if "build" in service:
            facts.append(f"runs {service['command']}")
            if check := service.get("healthcheck"):
                facts.append(f"checks {check['test']}")
        yield f"compose service {name}", facts


def parameters(subject, function, bound=False):
    yield subject, ["callable"]
    for position, parameter in enumerate(list(inspect.signature(function).parameters.values())[bound:]):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{subject} {'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'}", []
            continue
        facts = [
            "required" if parameter.default is parameter.empty else f"default {literal(parameter.default)}"
        ]
        if parameter.kind is not parameter.KEYWORD_ONLY:
            facts.append(f"position {position + 1}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            facts.append("by keyword")
        yield f"{subject} {parameter.name}", facts


def is_ours(thing):
    return inspect.isclass(thing) and thing.__module__.startswith("rewardmodel.")


def contents(subject, annotation):
    """The members of the classes that a value holds, where `__all__` has no name for them."""
    if is_ours(annotation) and annotation.__name__ not in rewardmodel.__all__:
        if issubclass(annotation, Enum):
            yield subject, [f"may be {literal(member.value)}" for member in annotation]
        else:
            yield from members(subject, annotation)
    for argument in typing.get_args(annotation):
        yield from contents(subject, argument)


def members(subject, cls):
    if issubclass(cls, Enum):
        for name, member in cls.__members__.items():
            yield f"{subject}.{name}", [f"is {literal(member.value)}"]
    for position, name in enumerate(getattr(cls, "_fields", ())):
        yield f"{subject}.{name}", [f"position {position + 1}"]
    for base in cls.__mro__:
        if not is_ours(base):
            continue
        annotations = inspect.get_annotations(base)
        for name in {*vars(base), *annotations} - {"model_config", "model_post_init"}:
            if name.startswith("_"):
                continue
            member, found = f"{subject}.{name}", inspect.getattr_static(cls, name, None)
            yield member, []
            yield from contents(member, annotations.get(name))
            if inspect.isfunction(found) or isinstance(found, classmethod | staticmethod):
                method = getattr(cls, name)
                yield from parameters(member, method, bound=inspect.isfunction(found))
                yield from contents(f"{member} result", method.__annotations__.get("return"))


def library():
    for name in rewardmodel.__all__:
        subject, thing = f"python {name}", getattr(rewardmodel, name)
        yield subject, []
        if not inspect.isclass(thing):
            yield from parameters(subject, thing)
            yield from contents(f"{subject} result", thing.__annotations__.get("return"))
            continue
        yield from members(subject, thing)
        if issubclass(thing, Exception):
            yield subject, ["exception"]
        elif not issubclass(thing, Enum):
            yield from parameters(subject, thing)


def gather(*sources):
    surface = defaultdict(set)
    for source in sources:
        for subject, facts in source:
            surface[subject].update(facts)
    return dict(surface)


def collect():
    document = json.loads(Client().get("/api/v1/schema/", headers={"host": "localhost"}).content)
    return gather(commands(), routes(document), pages(), variables(), compose(), library())


def dumps(surface):
    return "".join(" | ".join([subject, *sorted(surface[subject])]) + "\n" for subject in sorted(surface))


def loads(text):
    lines = (line.split(" | ") for line in text.splitlines())
    return {subject: set(facts) for subject, *facts in lines}


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    sys.stdout.write(dumps(collect()))
