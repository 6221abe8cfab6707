"""Resolves a window of a tenant's record into billed intervals and gaps. Pure arithmetic."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate, chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from gentian_console.base.times import Window
from plans.catalog.metered import MeteredKey
from tenants import lifetime
from tenants.history.meter.steps import Reserved

FOREVER = datetime.max.replace(tzinfo=UTC)
_NOTHING_RESERVED = Reserved()
_kind = attrgetter("plan", "sku", "drifted", "reason", "pieces", "metered")


class BilledAddOn(NamedTuple):
    name: str
    pieces: int
    sku: str


class Event(NamedTuple):
    at: datetime
    from_plan: str
    to_plan: str
    sku: str = ""
    drifted: bool = False
    estimated: bool = False
    number: int = 0
    suspended: bool = False
    commit: str = ""
    actor: str = ""
    add_ons: Sequence[BilledAddOn] = ()
    metered: tuple[MeteredKey, ...] = ()


class Stay(NamedTuple):
    start: datetime
    watched_from: datetime
    end: datetime | None = None


@dataclass(frozen=True)
class Record:
    stays: list[Stay] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)  # oldest first
    unknown: list[tuple[datetime, datetime]] = field(default_factory=list)
    reserved: Reserved = field(default=_NOTHING_RESERVED)  # loaded only where it is billed

    @property
    def is_metered(self) -> bool:
        return any(event.metered for event in self.events)

    @cached_property
    def stretches(self) -> list["BillingInterval"]:
        """Worked out once, since a statement looks again at every month before it."""
        stays = sorted(self.stays, key=lambda stay: stay.start)
        return [interval for stay in stays for interval in _joined(_pieces(self, stay))]

    @cached_property
    def add_on_intervals(self) -> list["BillingInterval"]:
        """By add-on, and then by time."""
        add_ons = {event.number: event.add_ons for event in self.events if event.add_ons and not event.suspended}
        parts = [
            piece._replace(plan=name, pieces=pieces, sku=sku, drifted=False, metered=())
            for stay in self.stays
            for piece in _pieces(self, stay)
            for name, pieces, sku in add_ons.get(piece.event or 0, ())
        ]
        return _joined(sorted(parts, key=attrgetter("plan", "start")))


class Usage(NamedTuple):
    """The part of a metered key that has one rate."""

    metered: MeteredKey
    parts_by_sku: dict[str, list[str]]  # of the whole key. What is included covers them in this order


class BillingInterval(NamedTuple):
    """An interval on one plan and SKU, or a gap with its reason."""

    start: datetime
    end: datetime
    plan: str = ""
    sku: str = ""
    drifted: bool = False
    reason: str = ""
    estimated: bool = False
    event: int | None = None  # the number of the plan event that opened it
    metered: tuple[MeteredKey, ...] = ()  # what its plan meters
    usage: Usage | None = None  # with this, it is the interval of a rate, which `sku` names
    clipped_start: bool = False
    clipped_end: bool = False
    pieces: int = 0  # above zero, it is an add-on's interval, and `plan` names the add-on

    @property
    def seconds(self) -> int:
        return int((self.end - self.start).total_seconds())

    @property
    def add_on(self) -> str:
        return self.plan if self.pieces else ""

    @property
    def topic(self) -> str:
        """What is billed: an add-on by its name, a metered key, or the plan, which is empty."""
        return f"metered {self.usage.metered.key}" if self.usage else self.add_on

    @property
    def is_suspended(self) -> bool:
        return self.sku == lifetime.SKU

    @property
    def has_no_fee(self) -> bool:
        return bool(self.metered) and not self.sku

    @property
    def billed_seconds(self) -> int:
        return self.seconds * (self.pieces or 1)

    @property
    def partial(self) -> bool:
        return self.clipped_start or self.clipped_end


@dataclass(frozen=True)
class Report:
    tenant: str
    window: Window
    stretches: Sequence[BillingInterval]
    add_ons: Sequence[BillingInterval] = ()

    @property
    def intervals(self) -> list[BillingInterval]:
        return [interval for interval in self.stretches if interval.plan]

    @property
    def gaps(self) -> list[BillingInterval]:
        return [interval for interval in self.stretches if not interval.plan]


def resolve(record: Record, window: Window, now: datetime) -> list[BillingInterval]:
    return _inside(record.stretches, window, now)


def resolve_add_ons(record: Record, window: Window, now: datetime) -> list[BillingInterval]:
    has_any = any(event.add_ons for event in record.events)
    return _inside(record.add_on_intervals, window, now) if has_any else []


def _inside(intervals: list[BillingInterval], window: Window, now: datetime) -> list[BillingInterval]:
    start, end = window.start, min(window.end, now)
    if start >= end:
        return []
    return [_clip(whole, start, end) for whole in intervals if start < whole.end and whole.start < end]


def _clip(interval: BillingInterval, start: datetime, end: datetime) -> BillingInterval:
    # Not `_replace`, which takes twice as long, for thousands of intervals.
    own_start, own_end, *description, _, _, pieces = interval
    clipped = (own_start < start, own_end > end)
    return BillingInterval._make((max(own_start, start), min(own_end, end), *description, *clipped, pieces))


def _pieces(record: Record, stay: Stay) -> Iterator[BillingInterval]:
    moments = [event.at for event in record.events]
    if moments != sorted(moments):
        # An event that a wrong clock dated in the future ends no later than the next one begins.
        moments = list(accumulate(reversed(moments), min))[::-1]
    last = stay.end or FOREVER
    cuts = sorted([stay.start, stay.watched_from, last, *moments, *chain.from_iterable(record.unknown)])
    for start, end in pairwise(cuts):
        if not stay.start <= start < end <= last:
            continue
        passed = bisect_right(moments, start)
        event = record.events[passed - 1] if passed else None
        if record.unknown and any(first <= start < after for first, after in record.unknown):
            yield BillingInterval(start, end, reason="unknown")
        elif event and event.suspended:
            plan = event.to_plan or lifetime.SKU
            yield BillingInterval(
                start, end, plan, lifetime.SKU, False, "", event.estimated, event.number, event.metered
            )
        elif event and event.to_plan:
            yield BillingInterval(
                start, end, event.to_plan, event.sku, event.drifted, "", event.estimated, event.number, event.metered
            )
        elif not event and record.events and record.events[0].from_plan:
            yield BillingInterval(start, end, record.events[0].from_plan)
        else:
            yield BillingInterval(start, end, reason="unknown" if start < stay.watched_from and not event else "custom")


def _joined(pieces: Iterable[BillingInterval]) -> list[BillingInterval]:
    joined: list[BillingInterval] = []
    for piece in pieces:
        if joined and _kind(joined[-1]) == _kind(piece) and joined[-1].end == piece.start:
            joined[-1] = joined[-1]._replace(end=piece.end)
        else:
            joined.append(piece)
    return joined
