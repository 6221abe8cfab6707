"""Billing accounts: who pays, and for which tenants."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Q

from billing.answers import AccountAnswer
from billing.arithmetic.reductions import as_percent
from billing.arithmetic.tenant_books import Discounts
from billing.books import references
from billing.books.months import Month
from billing.models import Closing, Grant, IssuedAccountStatement
from gentian_console.access import retired_groups
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import audited, require
from gentian_console.access.models import Decision
from gentian_console.access.rights import (
    ASSIGN_ACCOUNT,
    READ_ACCOUNT,
    READ_ACCOUNTS,
    REMOVE_ACCOUNT,
    SET_ACCOUNT,
    Action,
)
from gentian_console.base import times
from gentian_console.base.documents import Document, fingerprint, omit_empty, version_of
from gentian_console.base.errors import BadInput, EditedMeanwhile, NotFound, Refusal
from gentian_console.base.messages import ChangeWarning, Sentence
from gentian_console.base.names import check_label, check_text, join_names, one_line
from gentian_console.clusters.context import ClusterContext, configured_clusters, default_cluster, qualified_name
from plans.catalog import differences
from plans.pricing import billing_calendar, money
from tenants.models import BillingAccount, ChangeRequest, MirrorState, Tenant
from tenants.state import payers
from tenants.state.states import find_tenant

MAX_EMAILS = 20


def readable_accounts(actor: Actor) -> list[BillingAccount]:
    require(actor, READ_ACCOUNT)
    every = BillingAccount.objects.order_by("name")
    if actor.accounts and not actor.may(READ_ACCOUNTS):
        return list(every.filter(name__in=actor.accounts))
    require(actor, READ_ACCOUNTS)
    return list(every)


def may_read_account(actor: Actor, name: str) -> bool:
    return actor.may(_right_to_read(actor, name))


def _right_to_read(actor: Actor, name: str) -> Action:
    return READ_ACCOUNT if name in actor.accounts else READ_ACCOUNTS


def find_account(actor: Actor, name: str) -> BillingAccount:
    require(actor, _right_to_read(actor, name))
    if account := BillingAccount.objects.filter(name=one_line(name)).first():
        return account
    raise NotFound(f"No billing account is named {name[:80]!r}.")


def tenants_by_account(only: BillingAccount | None = None) -> dict[str, dict[str, int]]:
    """Those that are in one now and have not left: each one's id, by its name among those of all clusters."""
    members: dict[str, dict[str, int]] = defaultdict(dict)
    for cluster in configured_clusters():
        tenants = Tenant.objects.of(cluster).current()
        if only:
            tenants = tenants.filter(pk__in=only.memberships.values("tenant"))
        account_of = payers.account_names_now(tenants)
        for pk, name in tenants.order_by("name").values_list("pk", "name"):
            if pk in account_of:
                members[account_of[pk]][qualified_name(name, cluster.name)] = pk
    return members


def lock_accounts() -> list[BillingAccount]:
    """Until the transaction ends. Take the cluster's lock first."""
    return list(BillingAccount.objects.select_for_update(no_key=True).order_by("name"))


def read_account(name: str, fields: Document) -> BillingAccount:
    """From the fields that the API names."""
    budget, currency = _budget(name, fields) if fields.get("monthlyBudget") else (None, "")
    return BillingAccount(
        name=check_label("name", name),
        display_name=check_text("displayName", fields.get("displayName", ""), 128),
        cost_center=check_text("costCenter", fields.get("costCenter", ""), 64, empty=True),
        address=check_text("address", fields.get("address", ""), 512, lines=True, empty=True),
        emails=_emails(fields.get("emails", [])),
        reference=check_text("reference", fields.get("reference", ""), 128, empty=True),
        monthly_budget=budget,
        budget_currency=currency,
        discount=_discount(fields.get("discountPercent")),
    )


def _discount(percent: object) -> int:
    text = "0" if percent in (None, "") else str(percent).removesuffix("%").strip()
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,2})?", text) or Decimal(text) > 100:
        raise BadInput("discountPercent", "must be a number from 0 to 100, with at most two decimals, as in 12.5")
    return int(Decimal(text) * 100)


def _budget(name: str, fields: Document) -> tuple[int, str]:
    stored = BillingAccount.objects.filter(name=one_line(name)).first()
    if stored and _repeats_budget(fields, stored):
        return stored.monthly_budget or 0, stored.budget_currency  # saving an old file again relabels nothing
    currency = fields.get("budgetCurrency") or settings.GENTIAN_CURRENCY
    if currency not in (known := billing_calendar.load().currencies):
        raise BadInput("budgetCurrency", f"must be a currency that months are billed in: {', '.join(known)}")
    budget = money.parse("monthlyBudget", fields["monthlyBudget"], currency)
    if budget <= 0:
        raise BadInput("monthlyBudget", "must be above zero; leave it out for no budget")
    return budget, currency


def _repeats_budget(fields: Document, stored: BillingAccount) -> bool:
    if not stored.monthly_budget or fields.get("budgetCurrency") not in (None, "", stored.budget_currency):
        return False
    try:
        return money.parse("monthlyBudget", fields["monthlyBudget"], stored.budget_currency) == stored.monthly_budget
    except BadInput:
        return False


def _emails(addresses: list[str]) -> list[str]:
    if len(addresses) > MAX_EMAILS:
        raise BadInput("emails", f"may list at most {MAX_EMAILS} addresses")
    for address in addresses:
        try:
            validate_email(check_text("emails", address, 254))
        except ValidationError:
            raise BadInput("emails", f"{address[:80]!r} is not an e-mail address") from None
    return list(dict.fromkeys(address.strip() for address in addresses))


def as_answer(account: BillingAccount) -> AccountAnswer:
    answer = AccountAnswer(name=account.name, displayName=account.display_name)
    answer |= omit_empty(
        costCenter=account.cost_center,
        address=account.address,
        emails=account.emails,
        reference=account.reference,
        monthlyBudget=account.monthly_budget and money.format_amount(account.monthly_budget, account.budget_currency),
        budgetCurrency=account.budget_currency,
        discountPercent=as_percent(account.discount),
    )
    return answer


def version(account: BillingAccount | None) -> str:
    return version_of(account and as_answer(account))


class AccountEdit(NamedTuple):
    is_changed: bool
    erased: Document  # the fields that it had and no longer has, with their values
    corrected: Sequence[str] = ()  # the closed months whose discount it changes

    @property
    def warnings(self) -> list[ChangeWarning]:
        message = f"The discount changes for {join_names(self.corrected)}, which the next statements will correct."
        return [ChangeWarning(message, code="backdated")] if self.corrected else []


def set_account(
    actor: Actor, account: BillingAccount, *, valid_from: date | None = None, based_on: str | None = None
) -> AccountEdit:
    """Makes or replaces it. `based_on` is the version that the person was looking at.

    The cost centre, the reference and the discount hold from `valid_from`, by default today.
    A new account's hold for all time, but for a discount with a `valid_from`.
    """
    with audited(actor, SET_ACCOUNT, target=account.name, atomic=True) as entry:
        MirrorState.lock(default_cluster())
        before = BillingAccount.objects.filter(name=account.name).first()
        changes = [differences.describe(dict(as_answer(before)), dict(as_answer(account)))] if before else []
        is_redated = False
        corrected: list[str] = []
        if before and (valid_from or references.of(before) != references.of(account)):
            day = valid_from or billing_calendar.load().today
            is_redated, corrected = _change_dated(day, before, account)
            changes += [f"in force from {day}"] if is_redated else []
        if version(before) == version(account) and not is_redated:
            entry.outcome = Decision.Outcome.UNCHANGED
            return AccountEdit(is_changed=False, erased={})
        if based_on not in (None, version(before)):
            raise EditedMeanwhile(f"the account {account.name}")
        entry.summary = one_line("; ".join(filter(None, changes)))
        account.save()
        if not before and valid_from and account.discount:
            account.former_references.create(until=valid_from, **references.of(account)._replace(discount=0)._asdict())
    old_fields, kept = as_answer(before or account), as_answer(account)
    erased = {name: old for name, old in old_fields.items() if name not in kept}
    return AccountEdit(is_changed=True, erased=erased, corrected=corrected)


def _change_dated(day: date, before: BillingAccount, account: BillingAccount) -> tuple[bool, list[str]]:
    """Returns whether any day's values change, and the closed months whose discount does."""
    # A closing locks every account, so none can come in between.
    BillingAccount.objects.select_for_update(no_key=True).get(name=before.name)
    first_month = f"{day:%Y-%m}"
    so_far = references.discounts([before]).get(before.name, Discounts([], 0))
    begins = [until for until, discount in so_far.former if until > first_month and discount != account.discount]
    is_about_the_rest = before.discount == account.discount and references.of(before) != references.of(account)
    if begins and is_about_the_rest:
        cause = f"the discount of {as_percent(account.discount)}% begins in {begins[-1]}, and would begin on {day}"
        raise BadInput("validFrom", f"{cause}; give a later date, or the discount that is to hold from {day}")
    closed = Closing.objects.filter(month__gte=first_month).order_by("month").values_list("month", flat=True)
    corrected = [month for month in closed.distinct() if so_far.of(month) != account.discount]
    return references.change_from(day, before, account), corrected


def remove_account(actor: Actor, name: str) -> None:
    with audited(actor, REMOVE_ACCOUNT, target=name, atomic=True):
        MirrorState.lock(default_cluster())
        account = find_account(actor, name)
        if IssuedAccountStatement.objects.filter(account=account).exists():
            raise Refusal(f"{name} has issued statements, so it stays.", code="in_use")
        if Grant.objects.filter(account=account).exists():
            raise Refusal(f"{name} has had a grant, so it stays.", code="in_use")
        if tenants := sorted({*account.memberships.values_list("tenant__name", flat=True)}):
            cause = (
                f"{name} pays for time of {join_names(tenants)}. Take them out of it, from the date that they joined."
            )
            raise Refusal(cause, code="in_use")
        if newcomer := _being_added_to(account):
            raise Refusal(f"{name} is to pay for {newcomer}, which is being added. Cancel that first.", code="in_use")
        retired_groups.retire_account(actor, account.name)
        account.delete()


def _being_added_to(account: BillingAccount) -> str | None:
    is_open = Q(state__in=[ChangeRequest.State.REQUESTED, *ChangeRequest.WAITING]) | Q(follow_up_due__isnull=False)
    additions = ChangeRequest.objects.filter(is_open, follow_up__billing_account=account.name)
    return additions.values_list("tenant", flat=True).first()


@dataclass(frozen=True)
class Assignment:
    tenant: Tenant
    account: BillingAccount | None
    start: datetime
    replaces: list[tuple[datetime, str]]  # what was set for that time or later

    @property
    def sentence(self) -> str:
        place = f"in the account {self.account.name}" if self.account else "in no account"
        return Sentence("From ", self.start, f", {self.tenant.name} is {place}.")

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.account and self.account.name, self.replaces)


def preview_assignment(
    actor: Actor,
    name: str,
    account: str | None,
    *,
    start: datetime | None = None,
    cluster: ClusterContext,
) -> Assignment:
    require(actor, ASSIGN_ACCOUNT, name, cluster=cluster)
    tenant, start = find_tenant(actor, name, cluster=cluster), start or times.now()
    closed = Closing.objects.of(cluster).order_by("month").last()
    if closed and start < (end := Month.parse(closed.month).window.end):
        raise Refusal(
            Sentence(f"{closed.month} is closed, and who pays for it never changes. Begin at ", end, " or later."),
            code="issued",
        )
    payer = find_account(actor, account) if account else None
    issued = IssuedAccountStatement.objects.filter(account=payer).order_by("month").last()
    if issued and start < (end := Month.parse(issued.month).window.end):
        raise Refusal(
            Sentence(f"The statement of {account} for {issued.month} is issued. Begin at ", end, " or later."),
            code="issued",
        )
    later = tenant.memberships.filter(start__gte=start).order_by("start")
    replaces = [(membership.start, membership.account_id or "") for membership in later]
    return Assignment(tenant, payer, start, replaces)


def assign(
    actor: Actor,
    name: str,
    account: str | None,
    *,
    start: datetime | None = None,
    cluster: ClusterContext,
) -> Assignment:
    """Puts a tenant into an account, or into none, from a moment on. By default from now."""
    with audited(actor, ASSIGN_ACCOUNT, tenant=name, target=account or "", cluster=cluster, atomic=True) as entry:
        MirrorState.lock(cluster)
        lock_accounts()
        assignment = preview_assignment(actor, name, account, start=start, cluster=cluster)
        actor.require_previewed(assignment.fingerprint)
        payers.put_in(assignment.tenant, assignment.account, assignment.start)
        entry.summary = assignment.sentence
    return assignment
