"""Taking a figure, and showing it beside its baseline and its goal."""

import json
import statistics
import time
from dataclasses import asdict, dataclass

MAX_GROWTH = 12


@dataclass(frozen=True)
class Figure:
    work: str
    ours: float
    baseline: float | None = None
    at_most: float | None = None  # the goal, in the figure's unit
    unit: str = "s"
    first: float | None = None  # of a read, before any process has remembered anything for it

    def format_value(self, value):
        if self.unit == "s":
            return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"
        return f"{value:.0f} {self.unit}"

    @property
    def summary(self):
        parts = [self.format_value(self.ours)]
        if self.first and self.first > 2 * self.ours:
            parts.append(f"at first {self.format_value(self.first)}")
        if self.baseline:
            less = self.baseline / self.ours
            ratio = f"{less:.1f}× less than" if less >= 1 else f"{1 / less:.2f}× as much as"
            parts.append(f"{ratio} {self.format_value(self.baseline)}")
        if self.at_most is not None:
            parts.append(f"{'met' if self.ours <= self.at_most else 'MISSED'} {self.format_value(self.at_most)}")
        return ", ".join(parts)


def beside(work, ours, baseline, *, goal):
    """The medians of two lists of times. The goal is a multiple of the baseline."""
    base = statistics.median(baseline)
    return Figure(work, statistics.median(ours), base, goal * base)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work, rounds):
    return statistics.median(seconds(work) for _ in range(rounds))


def race(work, ours, baseline, *, goal, rounds, each=1, tidy=lambda: None):
    """By turns, so that a slow spell of the machine meets both."""
    turns = []
    for _ in range(1 + rounds):
        turns.append((median(ours, each), seconds(baseline)))
        tidy()
    del turns[0]  # it warms both up
    return beside(work, *zip(*turns, strict=True), goal=goal)


def save(figures, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps([asdict(figure) for figure in figures]))


def load(path):
    return [Figure(**fields) for fields in json.loads(path.read_text())]


def show(by_title):
    columns = [{figure.work: figure.summary for figure in figures} for figures in by_title.values()]
    works = dict.fromkeys(work for column in columns for work in column)
    _print_table(["Work", *by_title], [[work, *(column.get(work, "") for column in columns)] for work in works])


def show_growth(small, large):
    before = {figure.work: figure.ours for figure in small}
    rows = []
    for figure in {figure.work: figure for figure in large}.values():  # of a step that is repeated, the last
        verdict = ["", ""]
        if before.get(figure.work):
            growth = figure.ours / before[figure.work]
            verdict = [f"{growth:.1f}×", "met" if growth <= MAX_GROWTH else "MISSED"]
        rows.append([figure.work, figure.summary, *verdict])
    _print_table(["Work", "Large", "Growth", f"At most {MAX_GROWTH}×"], rows)


def _print_table(titles, rows):
    for cells in (titles, ["---"] * len(titles), *rows):
        print("|", " | ".join(cells), "|")
