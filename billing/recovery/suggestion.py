"""Round prices that would recover a cost at what is sold and reserved today, and setting them all in one step."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction

from babel.numbers import get_currency_precision

from billing.arithmetic import usage
from billing.arithmetic.drafts import StatementDraft
from billing.arithmetic.tenant_books import TenantBooks
from billing.books.months import Month
from billing.books.open_months import latest_closed_month
from billing.recovery import costs, estate, offers, rounding
from billing.recovery.answers import Bill, SuggestedPrice, Suggestion
from billing.recovery.estate import Estate
from billing.recovery.offers import Offers
from billing.recovery.valuation import Valued
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import audited, require
from gentian_console.access.rights import ACCEPT_PRICES, READ_CLUSTER
from gentian_console.base import metering, times
from gentian_console.base.documents import fingerprint, omit_empty
from gentian_console.base.errors import BadInput, Refusal
from gentian_console.base.messages import ChangeWarning
from gentian_console.base.names import counted, join_names
from gentian_console.clusters.context import ClusterContext
from gentian_console.external.kube import selectors
from plans.pricing import billing_calendar, money, prices, rates
from plans.pricing.rates import Rate, Tariff
from tenants.models import MirrorState

MAX_MARGIN_PERCENT = 1000
PROMISED_RATIO = Fraction(2, 100)  # further from the target than this, the suggestion says so
_TRIAL_SCALE = 10**18  # prices so high that no cent of rounding shows


@dataclass(frozen=True)
class Wish:
    """What a person asks for, as typed. All of it may be left out."""

    cost: str = ""
    margin: str = ""
    valid_from: str = ""
    group_by: str = ""


def suggest(actor: Actor, wish: Wish, *, cluster: ClusterContext) -> Suggestion:
    require(actor, READ_CLUSTER, cluster=cluster)
    return _suggest(cluster, wish)


def accept(actor: Actor, wish: Wish, *, cluster: ClusterContext) -> Suggestion:
    """Sets every suggested price, or none."""
    with audited(actor, ACCEPT_PRICES, cluster=cluster, atomic=True) as entry:
        MirrorState.lock(cluster)  # so that no month closes in between
        suggestion = _suggest(cluster, wish)
        actor.require_previewed(suggestion["fingerprint"])
        day, currency = suggestion["validFrom"], suggestion["currency"]
        for price in suggestion["prices"]:
            sku, label = price["productSku"], price.get("nodeLabel", "")
            prices.set_price(actor, sku, price["amount"], day, currency=currency, node_label=label, cluster=cluster)
        entry.target = day
        entry.why = (
            f"{counted(len(suggestion['prices']), 'price')}, to bring in {suggestion['target']} {currency} a month"
        )
    return suggestion


def default_date(cluster: ClusterContext) -> date:
    """The first prices hold for the running month. Later ones leave it as it began."""
    return (Month.present() + 1 if prices.current(cluster) else Month.present()).first_day


def _suggest(cluster: ClusterContext, wish: Wish) -> Suggestion:
    day, margin = _read_date(cluster, wish.valid_from), _read_margin(wish.margin)
    if wish.group_by:
        selectors.check_key("groupBy", wish.group_by)
    month, calendar = Month(day.year, day.month), billing_calendar.load()
    currency, entries = month.currency, costs.in_force(cluster)
    cost = costs.read_amount("cost", wish.cost, currency) if wish.cost else costs.amount_for(month, entries)
    if cost is None:
        raise BadInput("cost", f"{costs.why_none(month, entries)} Give the amount to recover, in {currency}")
    target = round(cost * (1 + Fraction(margin) / 100))
    entry = costs.entry_for(month, entries)

    price_list = prices.as_price_list(prices.entries(cluster), calendar, currency)
    present = usage.tariffs_at(price_list, calendar.start_of(day), price_list)
    today = estate.load(cluster, month, group_by=wish.group_by)
    offered = offers.load(cluster, today, entry.weights if entry else {}, present)
    suggested, is_any_sold = _solve(today, offered, present, target)
    before, after = today.drafts(present), today.drafts({**present, **suggested})
    expected = sum(draft.total for draft in after)

    listed = [
        _listed(sku, offered.valued[sku], tariff, present.get(sku), currency) for sku, tariff in suggested.items()
    ]
    bills = [_bill(*each) for each in zip(today.payers, before, after, strict=True)]
    warnings = [*_on_total(expected, target, margin, is_any_sold), *_on_payers(today, after), *offered.warnings]
    if later := [
        sku for sku in suggested if any(since > calendar.start_of(day) for since, _ in price_list.get(sku, ()))
    ]:
        warnings.append(
            ChangeWarning(f"A later price is set for {join_names(later)}, and takes over.", code="later_price")
        )
    if day < Month.present().first_day:
        warnings.append(
            ChangeWarning(f"It reaches back to {day}, and every draft since then uses it.", code="backdated")
        )
    # An estimate moves with each count of the meter, so only its name is bound.
    bound = [bill["name"] if bill.get("estimated") else bill for bill in bills]
    return Suggestion(
        cluster=cluster.name,
        currency=currency,
        validFrom=day.isoformat(),
        basis=today.basis,
        cost=money.format_amount(cost, currency),
        margin=f"{margin:f}",
        target=money.format_amount(target, currency),
        prices=listed,
        expectedTotal=money.format_amount(expected, currency),
        bills=bills,
        warnings=[str(warning) for warning in warnings],
        warningCodes=[warning.code for warning in warnings],
        fingerprint=fingerprint(cluster.name, day, currency, target, listed, bound),
    )


def _read_date(cluster: ClusterContext, text: str) -> date:
    day = times.parse_date("validFrom", text) if text else default_date(cluster)
    closed = latest_closed_month(cluster)
    if closed and day < (closed + 1).first_day:
        raise BadInput("validFrom", f"{closed} is closed; choose {(closed + 1).first_day} or later")
    return day


def _read_margin(text: str) -> Decimal:
    number = text.strip().removesuffix("%").strip() or "0"
    if not re.fullmatch(r"-?[0-9]{1,4}(\.[0-9]{1,4})?", number) or not -100 < Decimal(number) <= MAX_MARGIN_PERCENT:
        raise BadInput("margin", f"must be a percentage above -100 and up to {MAX_MARGIN_PERCENT}, such as 10")
    return Decimal(number)


def _solve(today: Estate, offered: Offers, present: Mapping[str, Tariff], target: int) -> tuple[dict[str, Rate], bool]:
    """The prices, and whether anybody would pay them. If not, they are those at which a full pool brings the target."""
    currency = today.terms.currency
    quantities, kept_income = _quantities(today, offered.valued, present)
    if kept_income > target:
        income = money.in_words(round(kept_income), currency)
        raise Refusal(
            f"The prices for which none is suggested bring in {income} already, which is more than is needed."
        )
    sold_value = sum(offered.valued[sku].value * quantity for sku, quantity in quantities.items())
    if not (sold_value or offered.pool_value) or not offered.valued:
        cause = "Nothing that bears any of the cost is sold, and the nodes give nothing to go by either."
        raise Refusal(f"{cause} Put tenants on plans, or check the weights.", code="empty")
    scale = (target - kept_income) / (sold_value or offered.pool_value)
    exact = {sku: valued.value * scale for sku, valued in offered.valued.items()}
    of_rate = Fraction(1, 10 ** (rates.DECIMALS - get_currency_precision(currency)))
    finest = {sku: of_rate if valued.key else Fraction(1) for sku, valued in offered.valued.items()}
    rounded = rounding.round_prices(exact, quantities, finest)
    return {sku: _as_rate(price) for sku, price in rounded.items()}, bool(sold_value)


def _quantities(
    today: Estate, valued: Mapping[str, Valued], present: Mapping[str, Tariff]
) -> tuple[dict[str, Fraction], Fraction]:
    """How much of each SKU is paid for in a month, less discounts. And what all other prices bring in.

    Both are read off drafts at trial prices, so that they follow the rules of a real statement.
    """
    trial = {sku: math.ceil(each.value * _TRIAL_SCALE) for sku, each in valued.items()}
    income: dict[str, Fraction] = defaultdict(Fraction)
    for draft in today.drafts({**present, **trial}):
        if at_list_prices := sum(line.charge.amount for line in draft.plan_lines):
            paid_share = Fraction(draft.total * _TRIAL_SCALE // at_list_prices, _TRIAL_SCALE)
            for line in draft.plan_lines:
                income[line.charge.stretch.sku] += line.charge.amount * paid_share
    quantities = {sku: income[sku] / price for sku, price in trial.items() if price}
    return quantities, sum((amount for sku, amount in income.items() if sku not in trial), Fraction())


def _as_rate(price: Fraction) -> Rate:
    more_decimals = next(count for count in range(rates.DECIMALS + 1) if (price * 10**count).denominator == 1)
    return Rate(int(price * 10**more_decimals), more_decimals)


def _listed(listed_as: str, valued: Valued, new: Rate, previous: Tariff | None, currency: str) -> SuggestedPrice:
    sku, node_label = rates.split(listed_as)
    old = None if previous is None else rates.as_rate(previous)
    price = SuggestedPrice(
        productSku=sku,
        description=valued.description,
        amount=money.format_amount(new.amount, currency, new.more_decimals),
        previousAmount=money.format_amount(old.amount, currency, old.more_decimals) if old else None,
    )
    price |= omit_empty(nodeLabel=node_label, unit=valued.key and metering.unit_of(valued.key).name)
    price |= omit_empty(previousPer=old and old.per_hour and "hour")
    return price


def _bill(payer: TenantBooks, before: StatementDraft, after: StatementDraft) -> Bill:
    def total(draft: StatementDraft) -> str | None:
        return None if _lacks_a_price(draft) else money.format_amount(draft.total, draft.terms.currency)

    bill = Bill(name=payer.name, before=total(before), after=total(after))
    bill |= omit_empty(account=payer.account_at(after.terms.now), estimated=payer.record.is_metered)
    return bill


def _lacks_a_price(draft: StatementDraft) -> bool:
    return any(period.charge.price is None for period in draft.periods_on_hold)


def _on_total(expected: int, target: int, margin: Decimal, is_any_sold: bool) -> Iterator[ChangeWarning]:
    if not is_any_sold:
        message = "Nobody pays for anything yet. These prices would recover the cost once the whole pool is sold."
        yield ChangeWarning(message, code="nothing_sold")
    elif abs(expected - target) > PROMISED_RATIO * target:
        yield ChangeWarning("The amounts are too small to be priced within 2% of the target.", code="inexact")
    if 0 < margin < 1:
        yield ChangeWarning(f"The margin is in percent, so this adds {margin}%.", code="small_margin")


def _on_payers(today: Estate, after: Sequence[StatementDraft]) -> Iterator[ChangeWarning]:
    if unpriced := [draft.tenant for draft in after if _lacks_a_price(draft)]:
        message = f"On a custom ceiling, or with something that has no price: {join_names(unpriced)}."
        yield ChangeWarning(f"{message} The others bear that part of the cost.", code="unpriced")
    if not today.is_grouped:
        message = (
            "Each namespace is taken to pay, shared ones too. Group by a label, so that teams alone bear the cost."
        )
        yield ChangeWarning(message, code="ungrouped")
    if today.is_at_least:
        message = "The meter missed some of the last week, so these prices may bring in more."
        yield ChangeWarning(message, code="at_least")
