"""An account's cost centre, reference and discount, which change from a date on."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from datetime import date
from typing import NamedTuple

from django.db.models import Q, QuerySet

from billing.arithmetic.tenant_books import Discounts
from billing.books.months import Month
from tenants.models import BillingAccount, FormerReferences


class Dated(NamedTuple):
    cost_center: str
    reference: str
    discount: int


def of(holder: BillingAccount | FormerReferences) -> Dated:
    return Dated(holder.cost_center, holder.reference, holder.discount)


def as_in(month: Month, accounts: Iterable[BillingAccount]) -> list[BillingAccount]:
    """Copies to print, with the values of the month's last day."""
    copies = {account.name: copy(account) for account in accounts}
    replaced_since = FormerReferences.objects.filter(account__in=copies, until__gte=(month + 1).first_day)
    for former in replaced_since.order_by("-until"):
        account = copies[former.account_id]
        account.cost_center, account.reference, account.discount = of(former)
    return list(copies.values())


def ever_discounted() -> QuerySet[BillingAccount]:
    formerly = FormerReferences.objects.filter(discount__gt=0).values("account")
    return BillingAccount.objects.filter(Q(discount__gt=0) | Q(pk__in=formerly))


def discounts(accounts: Iterable[BillingAccount]) -> dict[str, Discounts]:
    """Of those accounts that have ever had one."""
    newest = {account.name: account.discount for account in accounts}
    former = defaultdict(list)
    rows = FormerReferences.objects.filter(account__in=newest).order_by("until")
    for account, until, discount in rows.values_list("account", "until", "discount"):
        former[account].append((f"{until:%Y-%m}", discount))
    return {
        account: Discounts(former[account], discount)
        for account, discount in newest.items()
        if discount or any(earlier for _, earlier in former[account])
    }


def change_from(day: date, before: BillingAccount, after: BillingAccount) -> bool:
    """Keeps what held before that day, and drops what was set for later. Returns whether any day's values change."""
    replaced = list(before.former_references.filter(until__gte=day).order_by("until"))
    since_then = [former for former in replaced if former.until > day]
    if {of(before), *map(of, since_then)} == {of(after)}:
        return False
    until_then = of(replaced[0] if replaced else before)
    before.former_references.filter(until__gte=day).delete()
    if until_then != of(after):
        before.former_references.create(until=day, **until_then._asdict())
    return True
