"""The OpenAPI document, made from the operations' own declarations, and its viewer."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar

from django.urls import path
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation

from gentian_console.documents import Document

if TYPE_CHECKING:
    from gentian_console.web.api import Operation

Handler = TypeVar("Handler", bound=Callable[..., Any])

ERRORS = {
    400: "Bad input. `field` names it.",
    401: "No valid token.",
    403: "The caller does not hold the relation, whether or not the tenant exists.",
    404: "Unknown cluster, tenant or plan.",
    503: "The cluster, git, the database or the identity provider cannot answer.",
}
WRITE_ERRORS = {
    409: "A rule refuses. `code` says which, and `fit` comes with `shortfalls`.",
    413: "The body is over 1 MiB.",
    429: "Over 600 writes in a minute. See Retry-After.",
}
ANSWERS = {200: "The answer.", 201: "Created.", 202: "Committed. The cluster follows."}
REASON = OpenApiParameter(
    "X-Gentian-Reason", str, "header", description="One line of up to 200 characters, for the commit and the log."
)


class ErrorAnswer(TypedDict):
    error: str
    code: str
    request_id: str
    field: NotRequired[str]
    shortfalls: NotRequired[list[dict[str, str]]]


def describe(verb: str, operation: "Operation") -> Callable[[Handler], Handler]:
    writes = verb != "get"
    responses: dict[Any, OpenApiResponse] = {
        status: OpenApiResponse(_schema(hint), ANSWERS[status]) for status, hint in operation.answers.items()
    }
    if "format" in operation.query().fields:
        responses[200, "text/csv"] = OpenApiResponse(str, ANSWERS[200])
    for status, meaning in (ERRORS | WRITE_ERRORS if writes else ERRORS).items():
        responses[status] = OpenApiResponse({"$ref": "#/components/schemas/Error"}, meaning)
    summary, _, more = (inspect.getdoc(operation.run) or "").partition("\n")
    body = operation.body
    return extend_schema(
        operation_id=operation.run.__name__,
        summary=summary,
        description=f"{more.strip()}\n\n{_needs(operation)}".strip(),
        tags=[operation.run.__module__.removesuffix(".api").rpartition(".")[2].removesuffix("_api")],
        parameters=[operation.query] * bool(operation.query().fields) + [REASON] * writes,
        request={"application/json": body if hasattr(body, "read") else _schema(body)} if body else None,
        responses=responses,
    )


def _schema(hint: Any) -> Any:
    return resolve_type_hint(hint)


def _needs(operation: "Operation") -> str:
    action = operation.action
    if action is None:
        return ""
    component = f" A component needs the scope `{action.scope}`." if action.scope else ""
    return f"Needs {' or '.join(f'`{each}`' for each in action.relations) or 'a person’s token'}.{component}"


def finish(result: Document, **kwargs: Any) -> Document:
    components = result.setdefault("components", {})
    for schema in components.setdefault("schemas", {}).values():
        schema["additionalProperties"] = False  # an unknown field is bad input
    components["schemas"]["Error"] = _schema(ErrorAnswer)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["security"] = [{"token": []}]
    _allow_any_of(result)
    return result


def _allow_any_of(node: Any) -> None:
    """A Python union is "any of": its members may overlap, which `oneOf` forbids."""
    if isinstance(node, dict):
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _allow_any_of(child)


class Viewer(SpectacularSwaggerSplitView):
    url_name = "openapi"
    template_name = "api_docs.html"
    content_negotiation_class = DefaultContentNegotiation


routes = [
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="openapi"),
    path("docs", Viewer.as_view(), name="api-docs"),
]
