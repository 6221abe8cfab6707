"""What an account's month comes to, by the timelines of its tenants."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from billing.accounts.account_statements import ever_in
from billing.accounts.accounts import find_account
from billing.arithmetic import dearest
from billing.arithmetic.drafting import draw_up
from billing.arithmetic.drafts import ForeignAmount, StatementDraft
from billing.arithmetic.tenant_books import Terms
from billing.books.ledger import load_books, load_reserved
from billing.books.months import Month
from gentian_console.access.actors import Actor
from gentian_console.access.rights import READ_ACCOUNTS
from gentian_console.base import times
from gentian_console.base.metering import is_storage
from gentian_console.base.times import SECOND
from gentian_console.clusters.context import ClusterContext, Mode, configured_clusters
from plans.catalog.plan import Plan
from plans.pricing import money
from plans.sources.mirror import stored_catalog
from tenants.history.meter.steps import RECENT_SECONDS
from tenants.history.record.intervals import BilledAddOn, Event, Record, Stay, resolve
from tenants.models import BillingAccount, Membership, Tenant
from tenants.state.states import State, privileged_states
from tenants.timeline import timelines
from tenants.timeline.outlook import Outlook
from tenants.timeline.play import Timeline

MAX_MONTHS_AHEAD = 15  # a schedule may lie 400 days ahead


@dataclass(frozen=True)
class Forecast:
    """It is after discounts, and before grants."""

    amount: int
    currency: str
    budget: int | None
    budget_currency: str
    is_complete: bool  # False where some time has no price, or is not known
    is_estimate: bool = False  # something is metered, and is taken to go on as in the last week
    drafts: Sequence[StatementDraft] = field(default=(), repr=False)  # with only what the account pays

    @property
    def without_discount(self) -> "Forecast":
        return replace(self, amount=self.amount - sum(draft.discounted for draft in self.drafts))

    @property
    def total(self) -> str:
        return money.format_amount(self.amount, self.currency)

    @property
    def in_words(self) -> str:
        return money.in_words(self.amount, self.currency)

    @property
    def estimate_note(self) -> str:
        return " That is an estimate, from the last week's use." if self.is_estimate else ""

    @property
    def has_foreign_budget(self) -> bool:
        return self.budget is not None and self.budget_currency != self.currency

    @property
    def is_over(self) -> bool:
        return self.budget is not None and not self.has_foreign_budget and self.amount > self.budget

    @property
    def against_budget(self) -> str:
        if self.budget is None:
            return ""
        budget = money.in_words(self.budget, self.budget_currency)
        if self.has_foreign_budget:
            return f"not comparable with its budget of {budget}, since the month is billed in {self.currency}"
        gap = money.in_words(abs(self.budget - self.amount), self.currency)
        return f"{gap} {'over' if self.is_over else 'under'} its budget of {budget}"


def account_forecast(actor: Actor, name: str) -> Forecast:
    return forecast_for(find_account(actor, name))


class MoveForecast(NamedTuple):
    """What a move does to one month's total of a billing account."""

    account: str
    month: Month
    before: str
    after: str
    is_over: bool
    in_words: str
    is_estimate: bool = False
    later: Sequence["MoveForecast"] = ()  # for each further payer, and each first month that is over its budget

    @property
    def is_over_budget(self) -> bool:
        return any(each.is_over for each in (self, *self.later))

    @property
    def sentence(self) -> str:
        return " ".join(each.in_words for each in (self, *self.later))

    def __str__(self) -> str:
        return self.sentence


def after_move(actor: Actor, name: str, outlook: Outlook, cluster: ClusterContext) -> MoveForecast | None:
    """Nothing for a tenant in no account, and for whoever may not read the accounts."""
    tenant = Tenant.objects.of(cluster).named().filter(name=name).first()
    if tenant is None or not actor.may(READ_ACCOUNTS):
        return None
    shown = []
    for account, months in months_affected(outlook).items():
        for month in months if account.monthly_budget is not None else months[:1]:
            after = forecast_for(account, month=month, instead={tenant.pk: outlook.after})
            if month == months[0] or after.is_over:
                before = forecast_for(account, month=month, instead={tenant.pk: outlook.before})
                shown.append(_compared(account, month, before, after))
            if after.is_over:
                break
    return shown[0]._replace(later=shown[1:]) if shown else None


def _compared(account: BillingAccount, month: Month, before: Forecast, after: Forecast) -> MoveForecast:
    which = "This month's forecast" if month == Month.present() else f"The forecast of {month}"
    figures = f"from {before.in_words} to {after.in_words}"
    sentence = ", ".join(filter(None, [f"{which} for {account.display_name} goes {figures}", after.against_budget]))
    missing = "" if after.is_complete else " Time with no price is not in it."
    missing += after.estimate_note or before.estimate_note
    is_estimate = before.is_estimate or after.is_estimate
    return MoveForecast(
        account.name, month, before.total, after.total, after.is_over, f"{sentence}.{missing}", is_estimate
    )


def months_affected(outlook: Outlook) -> dict[BillingAccount, list[Month]]:
    """Who pays for what a move changes, and in which months.

    A change with no end counts until the month after the account's last change, since later months are like that one.
    """
    start = outlook.run.at
    periods = [(each.start, each.end, each.payer) for each in outlook.differences()]
    periods = periods or [(start, start + SECOND, outlook.after.payer_at(start))]
    accounts = BillingAccount.objects.in_bulk({payer for *_, payer in periods})
    months = defaultdict(set)
    for start, end, payer in periods:
        if account := accounts.get(payer):
            month = Month.of(start)
            last = Month.of(end - SECOND) if end else Month.of(max(start, last_change(account))) + 1
            while month <= min(last, Month.present() + MAX_MONTHS_AHEAD):
                months[account].add(month)
                month += 1
    return {account: sorted(own) for account, own in months.items()}


def last_change(account: BillingAccount) -> datetime:
    moments = [times.now(), *Membership.objects.filter(account=account).values_list("start", flat=True)]
    for cluster in configured_clusters():
        decided = timelines.on_their_way(cluster).filter(tenant__in=ever_in(account, cluster).values("name"))
        moments += [moment for pair in decided.values_list("run_at", "until") for moment in pair if moment]
    return max(moments)


def forecast_for(
    account: BillingAccount,
    *,
    month: Month | None = None,
    instead: Mapping[int, Timeline] | None = None,
    at_most: bool = False,
) -> Forecast:
    """`instead` has timelines, by their tenant's id, that take the place of what is decided.

    `at_most` takes each metered tenant to fill its ceiling from now on, where it has one.
    """
    return forecasts([account], month=month or Month.present(), instead=instead, at_most=at_most)[account.name]


def forecasts(
    accounts: Sequence[BillingAccount],
    *,
    month: Month,
    instead: Mapping[int, Timeline] | None = None,
    at_most: bool = False,
) -> dict[str, Forecast]:
    """By name. The books are read once for them all."""
    memberships = Membership.objects.filter(account__in=accounts)
    drafts: dict[str, list[StatementDraft]] = defaultdict(list)
    metered = set()  # ids of tenants. One may have no line yet
    for cluster in configured_clusters():
        tenants = list(Tenant.objects.of(cluster).filter(pk__in=memberships.values("tenant")))
        if not tenants:
            continue
        at_end = drafts_at_end(cluster, month, tenants, instead=instead, at_most=at_most)
        for tenant, (draft, is_metered) in zip(tenants, at_end, strict=True):
            for name in draft.accounts:
                drafts[name].append(draft.share_of(name))
            if is_metered:
                metered.add(tenant.pk)
    estimated = set(memberships.filter(tenant__in=metered).values_list("account", flat=True))
    currency = month.currency
    return {
        account.name: Forecast(
            amount=sum(draft.total for draft in drafts[account.name]),
            currency=currency,
            budget=account.monthly_budget,
            budget_currency=account.budget_currency,
            is_complete=all(map(_is_complete, drafts[account.name])),
            is_estimate=account.name in estimated,
            drafts=drafts[account.name],
        )
        for account in accounts
    }


def _is_complete(draft: StatementDraft) -> bool:
    holds = [hold for hold in draft.holds if not hold.waiver]
    return not any(isinstance(hold, ForeignAmount) or hold.charge.hold != "drifted" for hold in holds)


def drafts_at_end(
    cluster: ClusterContext,
    month: Month,
    tenants: Sequence[Tenant],
    *,
    instead: Mapping[int, Timeline] | None = None,
    at_most: bool = False,
) -> list[tuple[StatementDraft, bool]]:
    """The tenants' drafts when the month ends, each with whether it is metered until then."""
    terms, books = load_books(cluster, month, tenants)
    coming = {tenant.pk: timeline for tenant, timeline in timelines.of_changing_tenants(cluster, among=books).items()}
    for pk, timeline in (coming | dict(instead or {})).items():
        if pk in books:
            books[pk].record = _played_on(books[pk].record, timeline, now=terms.now)
    with_lifetime = Tenant.objects.filter(pk__in=books).exclude(lifetime_notes={})
    for state in privileged_states(cluster, with_lifetime) if cluster.allows(Mode.ENFORCE) else ():
        if since := _idle_from(state):
            books[state.row.pk].record = _suspended_from(books[state.row.pk].record, since)
    load_reserved(cluster, books, terms, since=terms.now - timedelta(seconds=RECENT_SECONDS))
    catalog = stored_catalog(cluster) if at_most else None
    for own in (own for own in books.values() if own.record.is_metered):
        full = None
        if catalog:
            price_list = terms.price_lists.get(terms.currency, {})
            full = dearest.filling_the_ceiling(own.record, catalog, price_list, month=terms.window, now=terms.now)
        own.record = replace(own.record, reserved=full or own.record.reserved.going_on())
    at_end = replace(terms, now=month.window.end)
    return [(draw_up(own, at_end), _is_metered_ahead(own.record, terms)) for own in books.values()]


def _is_metered_ahead(record: Record, terms: Terms) -> bool:
    intervals = resolve(record, terms.window, terms.window.end) if record.is_metered else []
    return any(interval.metered and interval.end > terms.now for interval in intervals)


def _played_on(record: Record, timeline: Timeline, *, now: datetime) -> Record:
    """The record, as the recorder will have written it."""
    events, stays = list(record.events), list(record.stays)
    if not stays:  # it is in git, and the cluster does not have it yet
        stays.append(Stay(now, now))
    for stretch in timeline.stretches:
        start, plan = max(stretch.start, now), stretch.plan
        if stretch.move and not stretch.choice.plan:
            stays = [stay._replace(end=stay.end or start) for stay in stays]
        elif plan or stretch.move:  # one that the catalog lacks has no price
            number = max((event.number for event in events), default=0) + 1
            unlisted = Event(start, "", stretch.choice.plan, number=number)
            events.append(event_for(plan, start, number=number) if plan else unlisted)
    return replace(record, events=events, stays=stays)


def _idle_from(state: State) -> datetime | None:
    """When it has no pod for good. Pods that nothing stops are taken to run on."""
    is_idle = state.suspension and state.row.last_event and state.row.last_event.suspended
    return state.now if is_idle else state.lifetime.stopped_from(state.now)


def _suspended_from(record: Record, since: datetime) -> Record:
    """Of what is metered, only its storage goes on."""
    earlier = [event for event in record.events if event.at <= since]
    number = max((event.number for event in record.events), default=0) + 1
    later = [event._replace(at=since, number=number) for event in earlier[-1:]] + record.events[len(earlier) :]
    suspended = [
        event._replace(suspended=True, metered=tuple(each for each in event.metered if is_storage(each.key)))
        for event in later
    ]
    return replace(record, events=[*earlier, *suspended])


def event_for(plan: Plan, start: datetime, *, number: int) -> Event:
    add_ons = [BilledAddOn(add_on.name, count, add_on.sku) for add_on, count in plan.add_ons]
    return Event(start, "", plan.name, plan.sku, number=number, add_ons=add_ons, metered=plan.effective_metered())
