"""YAML and JSON documents: read within limits, and written so that text stays text."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, Event, ScalarEvent
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from gentian_console.errors import Refusal

Document = dict[str, Any]

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 40
MAX_VALUES = 200_000
_BOOLEANS_IN_YAML_1_1 = ("y", "n", "yes", "no", "on", "off")  # `no` is also Norwegian


class Unreadable(Refusal):
    code = "unreadable"

    def __init__(self, source: str, cause: str, line: int | None = None) -> None:
        super().__init__(f"{source}, line {line}: {cause}" if line else f"{source}: {cause}")
        self.cause = cause
        self.line = line


class _Constructor(SafeConstructor):
    def text(self, node: Any) -> str:
        if "\0" in node.value:
            raise ValueError("a NUL character")
        # JSON escapes an emoji as two surrogates, which YAML leaves apart.
        return str(self.construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")


class _Representer(RoundTripRepresenter):
    pass


for _tag in ("str", "timestamp"):  # Kubernetes reads YAML as JSON, which has no dates
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.text)
_Representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))


def _reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


def load_all(content: bytes | str, source: str) -> list[Any]:
    """Every document that is not empty."""
    if len(content) > MAX_BYTES:
        raise Unreadable(source, "is larger than 1 MiB")
    if len(content) >= 4096:
        return list(json.loads(_as_json(content, source)))
    try:
        # Parsing is much of the cost of a write, which reads the same small files again and again.
        encoded = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        return list(json.loads(_remembered(encoded, "")))
    except Unreadable as error:
        raise Unreadable(source, error.cause, error.line) from error


def _as_json(content: bytes | str, source: str) -> str:
    try:
        yaml = _reader()
        yaml.parser.get_event = _Limits(yaml.parser.get_event, source, min(MAX_VALUES, 1000 + 10 * len(content)))
        parsed = [document for document in yaml.load_all(content) if document is not None]
        return json.dumps(parsed, allow_nan=False)  # as Kubernetes does
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise Unreadable(source, str(error.problem or error.context), mark and mark.line + 1) from error
    except YAMLError as error:
        raise Unreadable(source, f"is not UTF-8 YAML ({str(error).splitlines()[0]})") from error
    except (ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        raise Unreadable(source, f"holds a value that JSON cannot, such as .nan or a !!tag ({error})") from error


_remembered = lru_cache(maxsize=16384)(_as_json)


def load(content: bytes | str, source: str) -> Document:
    """The one mapping that a file holds."""
    parsed = load_all(content, source)
    if len(parsed) != 1:
        raise Unreadable(source, f"holds {len(parsed)} documents, and one is expected")
    if not isinstance(parsed[0], dict):
        raise Unreadable(source, "must hold fields, such as `name: value`", 1)
    return parsed[0]


class _Limits:
    """Stands between the parser and what builds on it. Counts values as aliases would expand them."""

    def __init__(self, next_event: Callable[[], Event], source: str, max_values: int) -> None:
        self.next_event = next_event
        self.source = source
        self.max_values = max_values
        self.sizes: dict[str, int] = {}
        self.enclosing: list[tuple[str, int]] = []
        self.count = 0

    def __call__(self) -> Event:
        event = self.next_event()
        if isinstance(event, CollectionStartEvent):
            self.enclosing.append((event.anchor, self.count))
            self.sizes[event.anchor] = MAX_VALUES  # until it ends, an alias to it is a cycle
            self.count += 1
        elif isinstance(event, CollectionEndEvent):
            anchor, before = self.enclosing.pop()
            self.sizes[anchor] = self.count - before
        elif isinstance(event, AliasEvent):
            self.count += self.sizes.get(event.anchor, 1)
        elif isinstance(event, ScalarEvent):
            self.sizes[event.anchor] = 1 + len(event.value) // 64
            self.count += self.sizes[event.anchor]
        if len(self.enclosing) > MAX_DEPTH:
            raise Unreadable(self.source, f"is nested deeper than {MAX_DEPTH} levels", event.start_mark.line + 1)
        if self.count > self.max_values:
            raise Unreadable(self.source, f"expands to more than {self.max_values:,} values", event.start_mark.line + 1)
        return event


def line_of(content: bytes | str, path: Iterable[str]) -> int:
    """The line of a field in a readable file, or of the nearest field that encloses it."""
    return line_in(next(iter(_reader().compose_all(content))), path)


def line_in(node: Any, path: Iterable[str]) -> int:
    line = node.start_mark.line
    for step in path:
        if child := _children(node).get(step):
            key, node = child
            line = key.start_mark.line
    return int(line) + 1


def _children(node: Any) -> dict[str, tuple[Any, Any]]:
    """By name or index: the node where each begins, and its value."""
    if node.id == "mapping":
        return {key.value: (key, value) for key, value in node.value if key.id == "scalar"}
    return {str(index): (item, item) for index, item in enumerate(node.value)} if node.id == "sequence" else {}


def dump(document: Any) -> str:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.width = 1_000_000
    out = io.StringIO()
    yaml.dump(_quoted(document), out)
    return out.getvalue()


def _quoted(value: Any, key: object = None) -> Any:
    if isinstance(value, dict):
        return {(_quoted(k) if k.lower() in _BOOLEANS_IN_YAML_1_1 else k): _quoted(v, k) for k, v in value.items()}
    if isinstance(value, list):
        return [_quoted(item) for item in value]
    if isinstance(value, str) and key not in ("apiVersion", "kind"):
        return DoubleQuotedScalarString(value)
    return value


def dig(document: Any, *path: str) -> Any:
    """The value at a path, or None where any step is missing."""
    for step in path:
        if not isinstance(document, dict):
            return None
        document = document.get(step)
    return document


def merged(base: Any, patch: Any) -> Any:
    """A JSON merge patch (RFC 7386): mappings merge, null removes, anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    result = dict(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def version_of(document: Any) -> str:
    """Changes whenever the document does, so that a form can tell whether it is still current."""
    return hashlib.sha256(json.dumps(document).encode()).hexdigest()[:16]


def omit_empty(**fields: Any) -> Any:
    """The optional fields of an answer, which are left out when empty or false."""
    return {key: value for key, value in fields.items() if value}


def fingerprint(*facts: object) -> str:
    """Names what a preview showed, so that a confirmation can be bound to it."""
    return version_of(repr(facts))
