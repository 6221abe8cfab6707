"""Reads what kustomize prints, with libyaml. That is JSON in YAML's block style, so it needs few of YAML's rules."""

import re
from typing import Any

import yaml

from gentian_console.documents import MAX_BYTES, MAX_DEPTH, Unreadable

_UNUSUAL = re.compile(rb"^[ -]{%d}|\\0|!!" % MAX_DEPTH, re.MULTILINE)  # deep nesting, a NUL, or a tag
_NOT_TEXT = {
    "null": "null",
    "bool": "true|false",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?e[-+][0-9]+)",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern in _NOT_TEXT.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), list("ntf-0123456789"))


def load_all(content: bytes) -> list[Any]:
    """Refuses all that `documents.load_all` might, without the cause."""
    if len(content) > MAX_BYTES or _UNUSUAL.search(content):
        raise Unreadable("The render", "is unusual")
    try:
        return list(yaml.load_all(content, _Loader))
    except yaml.YAMLError as error:
        raise Unreadable("The render", "is not YAML") from error
