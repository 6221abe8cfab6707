"""Who pays today and for what, as a whole month in which nothing changes. Real drafts are drawn up for it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from billing.arithmetic import usage
from billing.arithmetic.drafting import draw_up
from billing.arithmetic.drafts import StatementDraft
from billing.arithmetic.tenant_books import TenantBooks, Terms
from billing.books.ledger import load_terms
from billing.books.months import Month
from billing.showback import showback
from billing.showback.sums import DAY_SECONDS
from gentian_console.base import metering, times
from gentian_console.base.errors import BadInput, Unavailable
from gentian_console.base.times import Window
from gentian_console.clusters.context import ClusterContext, Mode
from plans.catalog.metered import MeteredKey
from plans.pricing.prices import PriceList
from plans.pricing.rates import Tariff
from tenants.history.meter import reserved
from tenants.history.meter.steps import RECENT_SECONDS, Parts, Reserved, Row
from tenants.history.record import reports
from tenants.history.record.intervals import Event, Record, Stay
from tenants.models import AccountLabel, Membership, Tenant

NOTABLE_GAP_SECONDS = 3600  # less than this hardly moves a week's mean


@dataclass(frozen=True)
class Estate:
    basis: Literal["tenants", "showback"]
    terms: Terms
    payers: list[TenantBooks]  # each has one event
    is_grouped: bool = True  # False where showback takes each namespace to pay, the shared ones too
    is_at_least: bool = False  # the meter missed some of the last week

    @property
    def events(self) -> list[Event]:
        return [payer.record.events[0] for payer in self.payers]

    def drafts(self, tariffs: Mapping[str, Tariff]) -> list[StatementDraft]:
        price_list: PriceList = {sku: [(self.terms.window.start, tariff)] for sku, tariff in tariffs.items()}
        terms = replace(self.terms, price_lists={self.terms.currency: price_list})
        return [draw_up(payer, terms) for payer in self.payers]


def load(cluster: ClusterContext, month: Month, *, group_by: str = "") -> Estate:
    """With the currency and the discounts of `month`.

    In observe mode showback's groups pay, unless tenants are billed on plans already.
    """
    now = times.now()
    # A month that lies ahead, so that all of it goes by the meter's last week.
    window = (Month.present() + 1).window
    terms = replace(load_terms(cluster, month, now=window.end), window=window, billing_start=None)
    last_week = Window(now - timedelta(seconds=RECENT_SECONDS), now + timedelta(seconds=1))
    covered = reserved.coverage(cluster, last_week, now)
    estate = Estate("tenants", terms, _tenants(cluster, window, last_week, now))
    if cluster.mode is Mode.OBSERVE and not any(event.to_plan for event in estate.events):
        key = group_by or AccountLabel.key_in(cluster)
        estate = Estate("showback", terms, _groups(cluster, window, key), is_grouped=bool(key))
    elif group_by:
        raise BadInput("groupBy", "is only for observe mode, while no tenant is on a plan; here the tenants pay")
    if estate.basis == "tenants" and not any(event.metered for event in estate.events):
        return estate
    if not covered.began:
        raise Unavailable("The meter has not counted yet, so it is not known what is reserved.", code="cluster")
    start, end = max(covered.began, last_week.epochs[0]), last_week.epochs[1]
    return replace(estate, is_at_least=covered.unproven_seconds(start, end) > NOTABLE_GAP_SECONDS)


def _tenants(cluster: ClusterContext, window: Window, last_week: Window, now: datetime) -> list[TenantBooks]:
    tenants = list(Tenant.objects.of(cluster).named().order_by("name").only("name", "uid", "confirmed_at"))
    records = reports.records(tenants, now, Window(now, last_week.end))
    there = [tenant for tenant in tenants if any(stay.end is None for stay in records[tenant.pk].stays)]
    events = {tenant.pk: (records[tenant.pk].events or [Event(now, "", "")])[-1] for tenant in there}
    steps = reserved.of_tenants(cluster, [pk for pk, event in events.items() if event.metered], last_week, now)
    memberships = Membership.objects.filter(reports.tenant_filter(there), start__lte=now).order_by("start")
    accounts = dict(memberships.values_list("tenant", "account"))
    payers = []
    for tenant in there:
        use = _going_on(steps[tenant.pk], window) if tenant.pk in steps else Reserved()
        payer = _payer(tenant.name, events[tenant.pk], use, window)
        payer.accounts = [(window.start, accounts.get(tenant.pk) or "")]
        payers.append(payer)
    return payers


def _going_on(steps: Reserved, window: Window) -> Reserved:
    """As in its last week or, on its first day, at its present level."""
    if steps.rows and steps.counted_to - steps.rows[0].start < DAY_SECONDS:
        return _steady({part: levels[-1] for part, levels in steps.rows[-1].levels.items()}, window)
    return replace(steps.going_on(), gaps=())


def _groups(cluster: ClusterContext, window: Window, key: str) -> list[TenantBooks]:
    """Each as if it were a tenant that pays for all that it reserves. Namespaces without the label are shared."""
    payers = []
    for name, levels in sorted(showback.paces(cluster, key).items()):
        keys = {usage.key_for(metering.split_part(part)[0], ()) for part in levels}
        if name and keys:
            metered = tuple(MeteredKey(each, 0, each) for each in sorted(keys))
            event = Event(window.start, "", "showback", metered=metered)
            payers.append(_payer(name, event, _steady(levels, window), window))
    return payers


def _steady(levels: Parts, window: Window) -> Reserved:
    start, end = window.epochs
    row = Row(start, end, json.dumps({part: [0, level] for part, level in levels.items()}))
    return Reserved([row], began=start, counted_to=end, node_labels=reserved.node_labels_for(levels))


def _payer(name: str, event: Event, use: Reserved, window: Window) -> TenantBooks:
    record = Record([Stay(window.start, window.start)], [event._replace(at=window.start)], reserved=use)
    return TenantBooks(name, name, record)
