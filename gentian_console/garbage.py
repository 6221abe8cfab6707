"""How often Python looks for cycles of garbage."""

import atexit
import gc


def collect_less_often() -> None:
    gc.set_threshold(50_000)  # the default, 700 objects, takes a third of the time of a pass or of a large answer
    atexit.register(gc.freeze)  # the look at exit takes a fifth of the time of a short command
