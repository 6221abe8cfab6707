"""Draws up a tenant's statement from its record, the prices and what was issued before. Pure, in whole numbers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from billing.arithmetic.charges import Charge, charges, cut
from billing.arithmetic.coverage import Covered, SignedWaiver, covered_by
from billing.arithmetic.drafts import (
    CorrectionLine,
    ForeignAmount,
    PeriodOnHold,
    PlanLine,
    StatementDraft,
    add_up,
    reduction_total,
    sku_total,
    subject_of,
)
from billing.arithmetic.reductions import Reduction, reductions
from billing.arithmetic.tenant_books import AdjustmentLine, EventCause, Share, SkuTotal, TenantBooks, Terms
from billing.arithmetic.usage import is_waived_by, waived_as
from gentian_console.base.times import Window
from tenants.history.record.intervals import Record


def draw_up(books: TenantBooks, terms: Terms) -> StatementDraft:
    record = _as_waived(books)
    covered = [period for waiver in books.waivers for period in waived_by(waiver, record, terms)]
    free = defaultdict(list)
    for period in covered:
        if period.cause == "unpriced":
            free[waived_as(period.interval)].append(period.free_span)
    owed = charges(
        record, terms.prices, terms.window, terms.now, terms.billing_start, free=free, cuts=books.account_changes
    )
    corrections = _corrections_due(books, terms, has_own_lines=bool(owed or books.adjustments or books.shares))
    entries: list[CorrectionLine | AdjustmentLine] = [*corrections, *books.adjustments]
    draft = StatementDraft(
        terms=terms,
        tenant=books.name,
        display_name=books.display_name,
        plan_lines=[_plan_line(charge, books, terms) for charge in owed if _makes_a_line(charge)],
        reductions=_reductions(owed, books, terms, month=terms.month, window=terms.window),
        corrections=[line for line in corrections if line.currency == terms.currency],
        adjustments=[line for line in books.adjustments if line.currency == terms.currency],
        foreign_amounts=[_foreign(line, books) for line in entries if line.currency != terms.currency],
        periods_on_hold=[
            period for charge in owed if charge.hold for period in _periods_on_hold(charge, covered, books)
        ],
    )
    return _after_accounts(draft, books.shares) if terms.issued_accounts else draft


def _makes_a_line(charge: Charge) -> bool:
    return charge.price is not None and not charge.stretch.has_no_fee


def _reductions(owed: list[Charge], books: TenantBooks, terms: Terms, *, month: str, window: Window) -> list[Reduction]:
    outages = [outage for outage in books.outages if outage.start < window.end and outage.end > window.start]
    discounts = {name: terms.discounts[name].of(month) for _, name in books.accounts if name in terms.discounts}
    if not (outages or discounts):
        return []
    by_account = defaultdict(list)
    for charge in owed:
        by_account[books.account_at(charge.stretch.start)].append(charge)
    reserved = books.record.reserved
    return list(
        reductions(by_account, outages=outages, discounts=discounts, reserved=reserved, month_seconds=window.seconds)
    )


def _corrections_due(books: TenantBooks, terms: Terms, *, has_own_lines: bool) -> list[CorrectionLine]:
    earlier = [month for month in sorted(books.issued) if month < terms.month]
    lines = [line for month in earlier for line in corrections_of(month, books, terms)]
    lines = [line for line in lines if line.account not in terms.issued_accounts]
    if has_own_lines or not terms.is_closed:
        return lines
    # Corrections alone make no new statement in a closed month, unless they are what held it back at its closing.
    is_on_hold = terms.is_latest_closed and any(line.currency != terms.currency for line in lines)
    return lines if is_on_hold else []


def _after_accounts(draft: StatementDraft, shares: list[Share]) -> StatementDraft:
    """An account's issued statement never changes. What has changed for it since is corrected in a later month."""
    served = {share.account for share in shares}
    rest = draft.paid_by(lambda account: account not in served)
    too_late = draft.terms.issued_accounts
    lines: list[PlanLine | Reduction] = [*rest.plan_lines, *rest.reductions]
    return replace(
        rest,
        shares=shares,
        plan_lines=[line for line in rest.plan_lines if line.account not in too_late],
        reductions=[line for line in rest.reductions if line.account not in too_late],
        deferred=[line for line in lines if line.account in too_late],
    )


def _as_waived(books: TenantBooks) -> Record:
    """Time that was waived as unknown stays so for the bill, whatever is learned of it later."""
    spans = [span for waiver in books.waivers for span in waiver.unknown_spans]
    return replace(books.record, unknown=[*books.record.unknown, *spans]) if spans else books.record


def _foreign(line: CorrectionLine | AdjustmentLine, books: TenantBooks) -> ForeignAmount:
    key = ForeignAmount(line).key
    return ForeignAmount(line, next((waiver for waiver in books.waivers if key in waiver.foreign_amounts), None))


def waived_by(waiver: SignedWaiver, record: Record, terms: Terms) -> list[Covered]:
    return list(covered_by(waiver, charges(record, waiver.prices, terms.window, terms.now, terms.billing_start)))


def _periods_on_hold(charge: Charge, covered: list[Covered], books: TenantBooks) -> Iterator[PeriodOnHold]:
    of_same = [period for period in covered if is_waived_by(waived_as(period.interval), charge.stretch)]
    of_cause = [period for period in of_same if period.waiver.cause in ("", charge.hold)]
    for piece, index in cut(charge.stretch, [period.span for period in of_cause]):
        waiver = None if index is None else of_cause[index].waiver
        yield PeriodOnHold(replace(charge, stretch=piece), waiver, books.account_at(piece.start))


def _plan_line(charge: Charge, books: TenantBooks, terms: Terms) -> PlanLine:
    interval = charge.stretch
    title = (terms.add_on_titles if interval.add_on else terms.plan_titles).get(interval.plan, interval.plan)
    title = "Suspended" if interval.is_suspended else title
    return PlanLine(
        charge, title, books.causes.get(interval.event or 0, EventCause()), books.account_at(interval.start)
    )


def corrections_of(month: str, books: TenantBooks, terms: Terms) -> Iterator[CorrectionLine]:
    """A fresh calculation of an issued month, less all that has been charged for it."""
    issued = books.issued[month]
    free = defaultdict(list)
    for start, end, what in issued.left_out:
        free[what].append((start, end))
    prices = terms.price_lists.get(issued.currency, {})
    fresh = charges(books.record, prices, issued.window, terms.now, free=free, cuts=books.account_changes)
    priced = [charge for charge in fresh if charge.price is not None]
    owed = [sku_total(month, charge, books.account_at(charge.stretch.start)) for charge in priced]
    reduced = _reductions(priced, books, terms, month=month, window=issued.window)
    owed += [reduction_total(month, line) for line in reduced]
    if issued.only_to is not None:
        owed = [total for total in owed if total.account in issued.only_to]
    refunded = [total._replace(seconds=-total.seconds, amount=-total.amount) for total in issued.billed]
    for difference in sorted(add_up([*owed, *refunded]), key=_place):
        if difference.amount:
            billed_before = sum(total.amount for total in issued.billed if subject_of(total) == subject_of(difference))
            yield CorrectionLine(difference, billed_before, issued.window, issued.currency, _title(difference, books))


def _place(total: SkuTotal) -> tuple[object, ...]:
    return (None, "outage", "discount").index(total.reduction), total


def _title(total: SkuTotal, books: TenantBooks) -> str:
    if total.reduction == "outage":
        reason = next(outage.reason for outage in books.outages if outage.number == total.outage)
        return f"the credit for the outage “{reason}”"
    return "the discount" if total.reduction else total.sku
