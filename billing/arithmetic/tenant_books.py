"""What a tenant's statement is drawn up from. `books.ledger` loads it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from billing.answers import Statement
from billing.arithmetic.coverage import SignedWaiver
from billing.arithmetic.reductions import Kind, OutageSpan
from gentian_console.base.times import Window
from plans.pricing.prices import PriceList
from tenants.history.record.intervals import Record


class SkuTotal(NamedTuple):
    """What a statement charges for one SKU in its own month, or in one that it corrects."""

    month: str
    sku: str
    seconds: int
    amount: int
    account: str = ""
    key: str = ""  # that is metered. `seconds` are then its step-seconds
    reduction: Kind | None = None
    outage: int = 0  # its number


class LeftOut(NamedTuple):
    """What no correction may bill."""

    start: datetime
    end: datetime
    what: str = ""  # as `usage.waived_as` gives it, or EVERYTHING


class Payer(NamedTuple):
    display_name: str
    cost_center: str
    reference: str = ""


class Discounts(NamedTuple):
    """One account's, over time. A month has the discount of its last day."""

    former: list[tuple[str, int]]  # each with the first month that no longer has it, oldest first
    newest: int

    def of(self, month: str) -> int:
        return next((discount for until, discount in self.former if month < until), self.newest)


class AdjustmentLine(NamedTuple):
    by: str
    reason: str
    amount: int
    currency: str
    account: str = ""


class EventCause(NamedTuple):
    commit: str = ""
    actor: str = ""


@dataclass
class IssuedMonth:
    window: Window
    currency: str
    billed: list[SkuTotal] = field(default_factory=list)  # by its own statement, and by corrections since
    left_out: list[LeftOut] = field(default_factory=list)
    only_to: set[str] | None = None  # the accounts that have had their share, while the statement itself is held


class Share(NamedTuple):
    """What an account's statement took from this one while it was held."""

    account: str
    body: Statement
    total: int


@dataclass
class TenantBooks:
    name: str
    display_name: str
    record: Record
    causes: dict[int, EventCause] = field(default_factory=dict)  # by the plan event's number
    waivers: list[SignedWaiver] = field(default_factory=list)
    adjustments: list[AdjustmentLine] = field(default_factory=list)
    issued: dict[str, IssuedMonth] = field(default_factory=dict)  # empty where nothing needs correcting
    shares: list[Share] = field(default_factory=list)
    accounts: list[tuple[datetime, str]] = field(default_factory=list)  # from when it is in which, oldest first
    outages: list[OutageSpan] = field(default_factory=list)  # in the order in which they were entered

    @property
    def account_changes(self) -> list[datetime]:
        return [start for start, _ in self.accounts]

    def account_at(self, moment: datetime) -> str:
        return next((account for start, account in reversed(self.accounts) if start <= moment), "")


@dataclass(frozen=True)
class Terms:
    """What all statements of one cluster and month share."""

    cluster: str
    month: str
    window: Window
    currency: str
    time_zone: str
    now: datetime
    price_lists: dict[str, PriceList]  # by currency
    plan_titles: dict[str, str]
    is_closed: bool = False
    is_latest_closed: bool = False
    billing_start: datetime | None = None
    add_on_titles: dict[str, str] = field(default_factory=dict)
    payers: dict[str, Payer] = field(default_factory=dict)  # by the account's name, for the tenants at hand
    discounts: dict[str, Discounts] = field(default_factory=dict)  # of every account that has had one
    issued_accounts: frozenset[str] = frozenset()  # those that have their statement for the month

    @property
    def prices(self) -> PriceList:
        return self.price_lists.get(self.currency, {})
