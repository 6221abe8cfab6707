"""Routes under /v1. An operation is declared once, and that both runs it and describes it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.urls import URLPattern, path
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from gentian_console.access import bearer
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import Action
from gentian_console.documents import Document
from gentian_console.errors import BadInput, NotFound
from gentian_console.names import check_text
from gentian_console.web.inputs import Input, read_body, read_query
from gentian_console.web.middleware import request_id_of


@dataclass(frozen=True)
class Call:
    actor: Actor
    query: Document
    body: Document


@dataclass(frozen=True)
class Operation:
    run: Callable[..., Any]
    action: Action
    answers: dict[int, Any] = field(default_factory=dict)  # status -> TypedDict
    query: type[Input] = Input
    body: type[Input] | None = None

    def __call__(self, request: Request, cluster: str | None = None, **names: str) -> HttpResponse:
        actor = bearer.authenticate(request.headers.get("Authorization", ""), request_id_of(request))
        if cluster not in (None, settings.GENTIAN_CLUSTER):
            raise NotFound(f"No cluster is named {cluster!r}. This console serves {settings.GENTIAN_CLUSTER!r}.")
        # The service checks again. Asking first means that input is never read from those who may not send it.
        require(actor, self.action, names.get("tenant", ""))
        call = Call(
            replace(actor, reason=_reason(request)),
            self.query.read(read_query(request)),
            self.body.read(read_body(request._request)) if self.body else {},
        )
        answer = self.run(call, **names)
        return answer if isinstance(answer, HttpResponse) else Response(answer)


def _reason(request: Request) -> str:
    try:
        # WSGI hands headers over as Latin-1.
        reason = request.headers.get("X-Gentian-Reason", "").encode("latin-1").decode()
    except UnicodeError:
        raise BadInput("X-Gentian-Reason", "must be UTF-8") from None
    return check_text("X-Gentian-Reason", reason, 200, empty=True)


def operation(action: Action, answers: dict[int, Any], **inputs: Any) -> Callable[[Callable[..., Any]], Operation]:
    return lambda run: Operation(run, action, answers, **inputs)


def route(pattern: str, **operations: Operation) -> URLPattern:
    def method(operation: Operation) -> Callable[..., HttpResponse]:
        return lambda view, request, **names: operation(request, **names)

    methods = {verb: method(each) for verb, each in operations.items()}
    attributes = {**methods, "operations": operations, "http_method_names": [*operations, "head"]}
    view: type[APIView] = type("Route", (APIView,), attributes)
    return path(pattern, view.as_view())


def present(**fields: Any) -> Any:
    """The optional fields of an answer, which are left out when empty or false."""
    return {key: value for key, value in fields.items() if value}
