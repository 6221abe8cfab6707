"""What the draft of a tenant's statement holds, and what it adds up to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from billing.arithmetic.charges import EVERYTHING, Charge
from billing.arithmetic.coverage import SignedWaiver
from billing.arithmetic.reductions import Reduction
from billing.arithmetic.tenant_books import AdjustmentLine, EventCause, LeftOut, Share, SkuTotal, Terms
from billing.arithmetic.usage import waived_as
from gentian_console.base.times import Window

_NO_SKU = "The {what} {plan} had no product SKU, so only an adjustment can bill this time."
_NO_RATE = "The plan {plan} meters {sku}, which has no rate for this time."
_HOLD_MESSAGES = {
    "custom": "It ran on a custom ceiling, which nothing prices.",
    "unknown": "The console did not see what was enforced.",
    "unpriced": "The {what} {plan} has no price for this time.",
    "drifted": "The ceiling differed from the plan {plan}, which is billed all the same.",
}


class PlanLine(NamedTuple):
    charge: Charge
    title: str
    cause: EventCause
    account: str = ""

    @property
    def amount(self) -> int:
        return self.charge.amount


class CorrectionLine(NamedTuple):
    difference: SkuTotal
    billed_before: int
    window: Window
    currency: str
    title: str  # of what it corrects: a SKU, the discount or an outage

    @property
    def amount(self) -> int:
        return self.difference.amount

    @property
    def account(self) -> str:
        return self.difference.account


class ForeignAmount(NamedTuple):
    """A line in another currency than the month's. It is in no total, and holds the statement until it is waived."""

    line: CorrectionLine | AdjustmentLine
    waiver: SignedWaiver | None = None

    @property
    def account(self) -> str:
        return self.line.account

    @property
    def subject(self) -> str:
        if isinstance(self.line, AdjustmentLine):
            return f"The adjustment “{self.line.reason}”"
        return f"The correction of {self.line.title} for {self.line.difference.month}"

    @property
    def key(self) -> str:
        """Waivers store it."""
        line = self.line
        what = line.reason if isinstance(line, AdjustmentLine) else f"{line.difference.month} {line.difference.sku}"
        return f"{line.amount} {line.currency} {line.account} {what}"


class PeriodOnHold(NamedTuple):
    charge: Charge
    waiver: SignedWaiver | None
    account: str = ""

    @property
    def message(self) -> str:
        reason, interval = self.charge.hold, self.charge.stretch
        if interval.usage:
            return _NO_RATE.format(plan=interval.plan, sku=interval.sku)
        template = _NO_SKU if reason == "unpriced" and not interval.sku else _HOLD_MESSAGES[reason]
        return template.format(what="add-on" if interval.add_on else "plan", plan=interval.plan)


@dataclass(frozen=True)
class StatementDraft:
    terms: Terms
    tenant: str
    display_name: str
    plan_lines: list[PlanLine]
    corrections: list[CorrectionLine]
    adjustments: list[AdjustmentLine]
    periods_on_hold: list[PeriodOnHold]  # the waived ones too
    foreign_amounts: list[ForeignAmount]
    reductions: list[Reduction] = field(default_factory=list)
    shares: list[Share] = field(default_factory=list)
    # Too late for their account, so they become corrections.
    deferred: list[PlanLine | Reduction] = field(default_factory=list)

    def paid_by(self, is_wanted: Callable[[str], bool]) -> "StatementDraft":
        """With only what the wanted accounts pay."""
        return replace(
            self,
            plan_lines=[line for line in self.plan_lines if is_wanted(line.account)],
            reductions=[line for line in self.reductions if is_wanted(line.account)],
            corrections=[line for line in self.corrections if is_wanted(line.account)],
            adjustments=[line for line in self.adjustments if is_wanted(line.account)],
            periods_on_hold=[period for period in self.periods_on_hold if is_wanted(period.account)],
            foreign_amounts=[amount for amount in self.foreign_amounts if is_wanted(amount.account)],
            shares=[share for share in self.shares if is_wanted(share.account)],
            deferred=[line for line in self.deferred if is_wanted(line.account)],
        )

    def share_of(self, account: str) -> "StatementDraft":
        return self.paid_by(lambda name: name == account)

    @property
    def accounts(self) -> set[str]:
        """Those that pay for something on it, or whose time is held."""
        parts = (self.plan_lines, self.corrections, self.adjustments, self.holds, self.shares)
        return {part.account for listed in parts for part in listed} - {""}

    @property
    def discounted(self) -> int:
        """What discounts take off the total, as a negative amount."""
        corrected = [line.amount for line in self.corrections if line.difference.reduction == "discount"]
        return sum(line.amount for line in self.reductions if line.kind == "discount") + sum(corrected)

    @property
    def is_empty(self) -> bool:
        return not any((self.plan_lines, self.corrections, self.adjustments, self.holds, self.shares, self.deferred))

    @property
    def holds(self) -> list[PeriodOnHold | ForeignAmount]:
        """The waived ones too."""
        return [*self.periods_on_hold, *self.foreign_amounts]

    @property
    def is_on_hold(self) -> bool:
        return any(hold.waiver is None for hold in self.holds)

    @property
    def all_corrections(self) -> list[CorrectionLine]:
        """In whichever currency."""
        foreign = [amount.line for amount in self.foreign_amounts]
        return self.corrections + [line for line in foreign if isinstance(line, CorrectionLine)]

    @property
    def sku_totals(self) -> list[SkuTotal]:
        """What issuing it settles. That includes a correction in another currency, so that it does not come again."""
        own = add_up([sku_total(self.terms.month, line.charge, line.account) for line in self.plan_lines])
        own += [reduction_total(self.terms.month, line) for line in self.reductions]
        return own + [line.difference for line in self.all_corrections]

    @property
    def total(self) -> int:
        amounts = [line.amount for line in self.plan_lines]
        amounts += [line.amount for line in self.reductions]
        amounts += [line.amount for line in self.corrections]
        amounts += [line.amount for line in self.adjustments]
        amounts += [share.total for share in self.shares]
        return sum(amounts)

    @property
    def left_out(self) -> list[LeftOut]:
        """Unpriced time, and time before the billing start."""
        unpriced = [period.charge.stretch for period in self.periods_on_hold if period.charge.hold == "unpriced"]
        spans = [LeftOut(interval.start, interval.end, waived_as(interval)) for interval in unpriced]
        month_start, billing_start = self.terms.window.start, self.terms.billing_start
        if billing_start and billing_start > month_start:
            spans.append(LeftOut(month_start, billing_start, EVERYTHING))
        return spans


def sku_total(month: str, charge: Charge, account: str) -> SkuTotal:
    return SkuTotal(month, charge.stretch.sku, charge.quantity, charge.amount, account, charge.key)


def reduction_total(month: str, line: Reduction) -> SkuTotal:
    number = line.outage.number if line.outage else 0
    return SkuTotal(month, line.sku, 0, line.amount, line.account, reduction=line.kind, outage=number)


def subject_of(total: SkuTotal) -> tuple[object, ...]:
    return total.sku, total.key, total.account, total.reduction, total.outage


def add_up(totals: list[SkuTotal]) -> list[SkuTotal]:
    """One for each SKU and account, so that a correction goes to whoever paid."""
    sums: dict[tuple[object, ...], SkuTotal] = {}
    for total in totals:
        if earlier := sums.get(subject_of(total)):
            total = total._replace(seconds=earlier.seconds + total.seconds, amount=earlier.amount + total.amount)
        sums[subject_of(total)] = total
    return list(sums.values())
