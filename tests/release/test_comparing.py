"""The check of the surface passes additions, and fails removals, renamings and new demands."""

from argparse import ArgumentParser
from enum import StrEnum

import pytest
from pydantic import Field, create_model

from tests.release import surface
from tests.release.comparing import breaks


def command(**flags):
    parser = ArgumentParser(add_help=False)
    for name, how in flags.items():
        parser.add_argument(f"--{name}", **how)
    return surface.gather(surface.arguments("command c", parser))


def body(request=True, /, title="Body", **fields):
    schema = create_model(title, **fields).model_json_schema()
    return surface.gather(surface.fields("api body", schema, schema.get("$defs", {}), request=request))


def function(thing):
    return surface.gather(surface.parameters("python f", thing))


def choice(name, *values):
    return StrEnum(name, values), ...


def nested(name, **fields):
    return create_model(name, **fields) | None, None


HARMLESS = {
    "a new flag": (command(a={}), command(a={}, b={})),
    "a new choice": (command(a={"choices": "x"}), command(a={"choices": "xy"})),
    "a flag made optional": (command(a={"required": True}), command(a={})),
    "a new command that requires a flag": ({}, command(a={"required": True})),
    "a new optional field": (body(a=(int, 1)), body(a=(int, 1), b=(int, 2))),
    "a new answer field": (body(False, a=(int, ...)), body(False, a=(int, ...), b=(int | None, ...))),
    "a renamed enum class": (body(a=choice("Way", "x")), body(a=choice("Method", "x", "y"))),
    "a renamed schema class": (body(a=nested("Plan", b=(int, 1))), body(a=nested("Options", b=(int, 1)))),
    "a demand inside a new optional field": (body(), body(a=nested("Inner", b=(int, ...)))),
    "a wider limit": (body(a=(int, Field(ge=1, le=5))), body(a=(int, Field(ge=0, le=9)))),
    "a new keyword": (function(lambda a: 0), function(lambda a, b=1: 0)),
}
BREAKING = {
    "command c: is gone": (command(a={}), {}),
    "command c --a: is gone": (command(a={}), command(b={})),
    'command c --a: no longer `accepts "y"`': (command(a={"choices": "xy"}), command(a={"choices": "xz"})),
    "command c --a: no longer `default 1`": (command(a={"default": 1}), command(a={"default": 2})),
    "command c --b: is new and required": (command(), command(b={"required": True})),
    "api body.a.b: is gone": (body(a=nested("Plan", b=(int, 1))), body(a=nested("Plan", c=(int, 1)))),
    "api body.b: is new and required": (body(), body(b=(int, ...))),
    "api body.a: now `required`": (body(a=(int | None, None)), body(a=(int | None, ...))),
    "api body.a: no longer `default 1`": (body(a=(int, 1)), body(a=(int, 2))),
    "api body.a: no longer `integer`": (body(a=(int, ...)), body(a=(str, ...))),
    "api body.a: no longer `at most 5`": (body(a=(int, Field(le=5))), body(a=(int, Field(le=4)))),
    "api body.a: no longer `at least 1`": (body(a=(int, Field(ge=1))), body(a=(int, Field(ge=2)))),
    'api body.a: no longer `accepts "x"`': (body(a=choice("Way", "x", "y")), body(a=choice("Way", "z", "y"))),
    "api body.a: now `may be null`": (body(False, a=(int, ...)), body(False, a=(int | None, ...))),
    "api body.a: no longer `always there`": (body(False, a=(int, ...)), body(False, a=(int, 1))),
    "python f a: is gone": (function(lambda a=1: 0), function(lambda b=1: 0)),
    "python f a: no longer `position 1`": (function(lambda a=1: 0), function(lambda b=1, a=1: 0)),
    "python f b: is new and required": (function(lambda a: 0), function(lambda a, b: 0)),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_an_addition_passes(change):
    assert breaks(*HARMLESS[change]) == []


@pytest.mark.parametrize("message", BREAKING)
def test_a_break_is_named(message):
    released, today = BREAKING[message]
    assert breaks(released, today) == [message]


def test_a_stored_list_reads_back_the_same():
    listed = command(a={"default": "x | y\n"}, b={"choices": "xy"})
    assert surface.loads(surface.dumps(listed)) == listed
