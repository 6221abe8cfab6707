"""How often Python looks for cycles of garbage."""

import gc


def collect_less_often() -> None:
    """By default it looks after every 700 objects, which is a third of the time of a pass or of a large answer."""
    gc.set_threshold(50_000)
