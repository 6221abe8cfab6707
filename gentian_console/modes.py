"""How much the console may change. Each mode adds to the one before."""

from enum import IntEnum

from django.conf import settings

from gentian_console.errors import Refusal


class Mode(IntEnum):
    OBSERVE = 0
    COMMIT = 1
    ENFORCE = 2
    STANDALONE = 3


def allows(mode: Mode) -> bool:
    return Mode[settings.GENTIAN_MODE.upper()] >= mode


def require_mode(mode: Mode, doing: str) -> None:
    if not allows(mode):
        raise Refusal(
            f"The console runs in {settings.GENTIAN_MODE} mode, so it does not {doing}. "
            f"That needs GENTIAN_MODE={mode.name.lower()}{'' if mode is max(Mode) else ' or higher'}.",
            code="mode",
        )
