"""Reads what a caller sent. Nothing is coerced, and an unknown field is bad input."""

import json
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from rest_framework import serializers

from gentian_console import documents, times
from gentian_console.documents import Document, Unreadable
from gentian_console.errors import BadInput, TooLarge
from gentian_console.names import check_fields, one_line

Row = TypeVar("Row", bound=Model)


def read_body(request: HttpRequest) -> Document:
    """JSON, or YAML where the content type says so."""
    content = _content(request)
    if not content.strip():
        raise BadInput("body", "is empty; send a JSON object")
    try:
        body = documents.load(content, "body") if "yaml" in (request.content_type or "") else _json(content)
    except Unreadable as error:
        raise BadInput("body", f"line {error.line}: {error.cause}" if error.line else error.cause) from None
    if not isinstance(body, dict):
        raise BadInput("body", "must be a JSON object")
    return body


def _content(request: HttpRequest) -> bytes:
    # Django reads no further than Content-Length, which a chunked body lacks.
    stream = request.META["wsgi.input"] if "HTTP_TRANSFER_ENCODING" in request.META else request
    content: bytes = stream.read(documents.MAX_BYTES + 1)
    if len(content) > documents.MAX_BYTES:
        raise TooLarge("The body is larger than 1 MiB.")
    return content


def _json(content: bytes) -> Any:
    too_deep = Unreadable("body", f"is nested deeper than {documents.MAX_DEPTH} levels")
    try:
        body = json.loads(content, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        raise Unreadable("body", f"not JSON: {error.msg}", error.lineno) from None
    except ValueError:
        raise Unreadable("body", "is not UTF-8 JSON with numbers of a usual size") from None
    except RecursionError:
        raise too_deep from None
    level = [body]
    for _ in range(documents.MAX_DEPTH + 1):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [child for each in nested for child in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise too_deep
    return body


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Document:
    fields: Document = {}
    for key, value in pairs:
        if key in fields:
            raise BadInput(one_line(key)[:60], "is given twice")
        fields[key] = value
    return fields


def read_query(request: HttpRequest) -> Document:
    return _without_duplicates([(key, value) for key, values in request.GET.lists() for value in values if value])


class Input(serializers.Serializer[Any]):
    @classmethod
    def read(cls, data: Document) -> Document:
        form = cls(data=data)
        check_fields(data, form.fields)
        if not form.is_valid():
            field, causes = next(iter(form.errors.items()))
            cause = str(causes[0]) if isinstance(causes, list) else "has an entry that is not valid"
            raise BadInput(field, cause[0].lower() + cause[1:].removesuffix("."))
        return dict(form.validated_data)


class Text(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError("Must be a string, in quotes")
        return super().to_internal_value(data)


class Flag(serializers.BooleanField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(default=False, **kwargs)

    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise serializers.ValidationError("Must be true or false, with no quotes")
        return data


class Time(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        return times.parse_time(self.field_name or "", str(data))

    def run_validators(self, value: datetime) -> None:
        """Those of a CharField are for text."""


class WindowQuery(Input):
    def get_fields(self) -> dict[str, Any]:
        return {
            "from": Time(required=False, help_text="RFC 3339, or a UTC date. By default 30 days before `to`."),
            "to": Time(required=False, help_text="Not included. By default now."),
            **super().get_fields(),
        }


def window_of(query: Document) -> times.Window:
    return times.Window.between(query.get("from"), query.get("to"))


class PageQuery(Input):
    limit = serializers.IntegerField(default=100, min_value=1, max_value=1000)
    before = serializers.IntegerField(required=False, min_value=1, max_value=2**62, help_text="The last `next`.")


def page_of(rows: QuerySet[Row], query: Document) -> tuple[list[Row], int | None]:
    """Newest first, with where the next page begins. New rows never shift a page."""
    rows = rows.filter(pk__lt=query["before"]) if "before" in query else rows
    found = list(rows.order_by("-pk")[: query["limit"] + 1])
    return found[: query["limit"]], found[-2].pk if len(found) > query["limit"] else None
