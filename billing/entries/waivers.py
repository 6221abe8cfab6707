"""Waivers: decisions to issue a statement although something holds it back."""

from dataclasses import dataclass
from datetime import datetime

from billing.answers import Statement
from billing.arithmetic.coverage import CAUSES, Covered
from billing.arithmetic.drafting import draw_up, waived_by
from billing.arithmetic.tenant_books import TenantBooks, Terms
from billing.books.ledger import as_signed, load_books, require_unissued
from billing.books.months import Month
from billing.books.serializers import serialize
from billing.models import Waiver, WaiverEnd
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import audited, require
from gentian_console.access.models import Decision
from gentian_console.access.rights import END_WAIVER, READ_CLUSTER, WAIVE
from gentian_console.base import times
from gentian_console.base.documents import fingerprint
from gentian_console.base.errors import BadInput, NotFound
from gentian_console.base.messages import ChangeWarning, Sentence
from gentian_console.base.names import check_text
from gentian_console.base.times import Window
from gentian_console.clusters.context import ClusterContext
from plans.pricing import billing_calendar, prices
from tenants.models import MirrorState
from tenants.state.states import find_tenant


@dataclass(frozen=True)
class WaiverPreview:
    waiver: Waiver
    covered: list[Covered]  # in its month, or for a standing one in the present month
    statement: Statement  # as it would then be
    now: datetime

    @property
    def is_open_ended(self) -> bool:
        """It covers something that still goes on."""
        return any(period.interval.end == self.now for period in self.covered)

    @property
    def warnings(self) -> list[ChangeWarning]:
        waiver = self.waiver
        if not waiver.month or self.covered or waiver.foreign_amounts:
            return []
        message = f"Nothing has held back the statement of {waiver.tenant.record_name} for {waiver.month} so far."
        return [ChangeWarning(message, code="nothing_held")]

    @property
    def fingerprint(self) -> str:
        waiver = self.waiver
        periods = [(period.cause, period.interval.start, period.interval.plan) for period in self.covered]
        scope = (waiver.month, waiver.cause, waiver.start, waiver.end)
        return fingerprint(scope, waiver.reason, periods, waiver.foreign_amounts)


def preview_waiver(
    actor: Actor,
    name: str,
    month: Month | None,
    reason: str,
    *,
    cause: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    cluster: ClusterContext,
) -> WaiverPreview:
    require(actor, WAIVE, name, cluster=cluster)
    tenant = find_tenant(actor, name, cluster=cluster)
    if month:
        require_unissued(cluster, tenant, month)
    waiver = Waiver(tenant=tenant, month=str(month or ""), cause=cause, start=start, end=end, by=actor.handle)
    waiver.reason = check_text("reason", reason, 200)
    _check_bounds(waiver, month)
    price_entries = prices.entries(cluster)
    waiver.last_price = max((price.pk for price in price_entries), default=0)

    terms, books = load_books(cluster, month or Month.present(), [tenant])
    own, calendar = books[tenant.pk], billing_calendar.load()
    covered = waived_by(as_signed(waiver, price_entries, calendar, terms.currency), own.record, terms)
    unknown = [period.span for period in covered if period.cause == "unknown"]
    waiver.unknown_spans = [Window(*span).epochs for span in unknown]
    waiver.foreign_amounts = _foreign_amounts(waiver, own, terms)
    lies_ahead = end is not None and end > terms.now
    if month and not (covered or lies_ahead) and draw_up(own, terms).is_empty:
        raise BadInput("month", f"{name} has no statement for {month}, so this would waive nothing")
    if month and (cause or start or end) and not (covered or lies_ahead or waiver.foreign_amounts):
        raise BadInput("cause", f"{name} has no such time in {month}, so this would waive nothing")
    own.waivers.append(as_signed(waiver, price_entries, calendar, terms.currency))
    return WaiverPreview(waiver, covered, serialize(draw_up(own, terms)), terms.now)


def _foreign_amounts(waiver: Waiver, books: TenantBooks, terms: Terms) -> list[str]:
    """An amount has no time, so a waiver for a part of the month covers none."""
    if not waiver.month or waiver.start or waiver.end or waiver.cause not in ("", "currency"):
        return []
    return [amount.key for amount in draw_up(books, terms).foreign_amounts]


def _check_bounds(waiver: Waiver, month: Month | None) -> None:
    if waiver.cause not in ("", *CAUSES):
        raise BadInput("cause", f"must be one of {', '.join(CAUSES)}")
    if month is None and waiver.cause not in ("", "custom"):
        raise BadInput("standing", "is only for time on a custom ceiling")
    if waiver.start and waiver.end and waiver.start >= waiver.end:
        raise BadInput("from", Sentence("must be before `to` (", waiver.end, ")"))
    if month and waiver.start and waiver.start >= month.window.end:
        raise BadInput("from", f"is after the end of {month}")


def waive(
    actor: Actor,
    name: str,
    month: Month | None,
    reason: str,
    *,
    cause: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    cluster: ClusterContext,
) -> WaiverPreview:
    """With no cause it covers all that holds the month back. With no month, all time on a custom ceiling."""
    target = str(month or "standing")
    with audited(actor, WAIVE, tenant=name, target=target, cluster=cluster, atomic=True) as entry:
        MirrorState.lock(cluster)
        preview = preview_waiver(actor, name, month, reason, cause=cause, start=start, end=end, cluster=cluster)
        actor.require_previewed(preview.fingerprint)
        entry.why = preview.waiver.reason
        entry.summary = f"Covers {cause} time" if cause else ""
        preview.waiver.save()
    return preview


def standing_waivers(actor: Actor, *, cluster: ClusterContext) -> list[Waiver]:
    """Those that have not ended."""
    require(actor, READ_CLUSTER, cluster=cluster)
    standing = Waiver.objects.filter(tenant__cluster=cluster.id, month="", ending=None).exclude(end__lte=times.now())
    return list(standing.select_related("tenant").order_by("tenant__name", "pk"))


def end_waiver(actor: Actor, name: str, number: int, *, cluster: ClusterContext) -> None:
    """The time up to now stays waived."""
    with audited(actor, END_WAIVER, tenant=name, cluster=cluster, atomic=True) as entry:
        MirrorState.lock(cluster)
        tenant = find_tenant(actor, name, cluster=cluster)
        waiver = Waiver.objects.filter(tenant=tenant, month="", pk=number).first()
        if waiver is None:
            raise NotFound(f"{name} has no standing waiver with the id {number}.")
        _, is_new = WaiverEnd.objects.get_or_create(waiver=waiver, defaults={"by": actor.handle})
        entry.outcome = Decision.Outcome.DONE if is_new else Decision.Outcome.UNCHANGED
        entry.why = f"Ended the waiver for: {waiver.reason}"
