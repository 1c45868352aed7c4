"""How a function becomes a route. One declaration gives its guard, checks, rate limit and schema."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast, get_origin

from django.db.models import TextChoices
from django.http import HttpResponseBase, QueryDict
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.api import limits
from annotation.api.errors import Error
from annotation.domain.core import permissions
from annotation.models import Role, User
from rewardmodel.core.validation import validated

Shape = type[BaseModel]
FILE = OpenApiTypes.BINARY


@dataclass(frozen=True)
class Operation:
    """One method of a route. Its view gets the request, then any membership, and then what is named here.

    Attributes:
        role: That is needed in the project in the URL.
        gives: The answer's shape for each status. A view that returns a shape answers with the first.
        body: What the view gets as `body`, unless it is `unchecked` and the view's rule checks it.
        file: The name of a file that may come with the body, as a multipart form.
        query: What the view gets as `query`.
    """

    method: str
    role: Role | None
    gives: dict[int, Any]
    body: Shape | None = None
    unchecked: bool = False
    file: str = ""
    query: Shape | None = None
    rate: str = ""
    view: Callable[..., Any] = field(default=print, repr=False)

    def __call__(self, view: Callable[..., Any]) -> "Operation":
        return replace(self, view=view)

    def answer(self, request: Request, route: dict[str, Any]) -> HttpResponseBase:
        user = cast(User, request.user)
        writing = self.method != "GET"
        member = [permissions.membership(user, route.pop("project"), self.role, writing)] if self.role else []
        if self.body and not self.unchecked:
            route["body"] = _checked(self.body, request.data, self.file)
        if self.query:
            route["query"] = _checked(self.query, request.query_params)
        result = self.view(request, *member, **route)
        if isinstance(result, BaseModel):
            return Response(result.model_dump(by_alias=True), next(iter(self.gives)))
        return cast(HttpResponseBase, result)

    def described(self, handler: Callable[..., Any]) -> Any:
        summary, _, more = inspect.cleandoc(self.view.__doc__ or "").partition("\n\n")
        takes: dict[str, Any] = {"application/json": self.body} if self.body else {}
        if self.body and self.file:
            properties = {self.file: {"type": "string", "format": "binary"}, **_properties(self.body)}
            takes = {"multipart/form-data": {"type": "object", "properties": properties}, **takes}
        answers = {
            ((status, "*/*") if shape is FILE else status): shape for status, shape in self.gives.items()
        }
        return extend_schema(
            operation_id=self.view.__name__,
            tags=[self.view.__module__.rpartition(".")[2]],
            summary=summary.removesuffix("."),
            description=f"{more} {f'Needs the {self.role} role.' if self.role else ''}".strip(),
            parameters=[
                OpenApiParameter(name, schema, description=schema.get("description", ""))
                for name, schema in (_properties(self.query) if self.query else {}).items()
            ],
            request=takes or None,
            responses={**answers, "4XX": Error},
        )(handler)


def one_of(choices: type[TextChoices]) -> Any:
    """A field of text with these values. The schema knows an enum by its name alone, and ours share names."""
    return Field(json_schema_extra={"enum": list(choices.values)})


class _AlwaysOurs(DefaultContentNegotiation):
    """Content negotiation that ignores `Accept` and `format`, since a route has one form of answer."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def route(*operations: Operation) -> Callable[..., HttpResponseBase]:
    def handler(operation: Operation) -> Any:
        return operation.described(lambda view, request, **route: operation.answer(request, route))

    members = {
        **{operation.method.lower(): handler(operation) for operation in operations},
        "content_negotiation_class": _AlwaysOurs,
        "parser_classes": [JSONParser, MultiPartParser]
        if any(one.file for one in operations)
        else [JSONParser],
        "rates": {
            o.method: o.rate or (limits.READ if o.method == "GET" else limits.WRITE) for o in operations
        },
    }
    return cast(type[APIView], type(operations[0].view.__name__, (APIView,), members)).as_view()


def _checked(shape: Shape, data: Any, file: str = "") -> BaseModel:
    if isinstance(data, QueryDict):
        lists = _lists(shape)
        given = {key: list(filter(None, values)) for key, values in data.lists() if key != file}
        data = {key: values if key in lists else values[-1] for key, values in given.items() if values}
    return validated(shape, data)


def _lists(shape: Shape) -> Sequence[str]:
    return [
        name for name, about in shape.model_fields.items() if get_origin(about.annotation) in (list, tuple)
    ]


def _properties(shape: Shape) -> dict[str, Any]:
    """Each field's schema as a form or a query has it: with no reference, and no null."""
    schema = shape.model_json_schema()

    def plain(part: dict[str, Any]) -> dict[str, Any]:
        rest = {
            key: value for key, value in part.items() if key not in ("anyOf", "$ref") and value is not None
        }
        if "anyOf" in part:
            return plain(part["anyOf"][0]) | rest
        if "$ref" in part:
            return schema["$defs"][part["$ref"].rpartition("/")[2]] | rest
        return rest | ({"items": plain(part["items"])} if "items" in part else {})

    return {name: plain(part) for name, part in schema["properties"].items()}
