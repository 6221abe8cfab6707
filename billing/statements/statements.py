"""Reading statements."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from billing.answers import MonthOfStatements, Statement
from billing.books import issues, totals
from billing.books.ledger import issued_in, load_drafts, unissued_drafts
from billing.books.months import Month
from billing.books.open_months import earlier_months, first_open_month, is_closed, passed_over
from billing.books.remembered_drafts import unissued_statements
from billing.books.serializers import serialize
from billing.models import Adjustment, Closing, IssuedStatement
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import READ_STATEMENT, READ_STATEMENTS
from gentian_console.base.documents import omit_empty
from gentian_console.base.times import Window, rfc3339
from gentian_console.clusters.context import ClusterContext
from plans.pricing import billing_calendar, money
from tenants.models import Stay, record_name
from tenants.state.states import find_tenant


def tenant_statement(actor: Actor, name: str, month: Month, *, cluster: ClusterContext) -> Statement:
    tenant = find_tenant(actor, name, action=READ_STATEMENT, cluster=cluster)
    issued = IssuedStatement.objects.filter(tenant=tenant, month=str(month)).first()
    statement = issued.body if issued else serialize(load_drafts(cluster, month, [tenant])[tenant])
    return _paid_by(actor.accounts, statement) if actor.reads_as_payer(name, cluster) else statement


def issued_months(actor: Actor, name: str, *, cluster: ClusterContext) -> list[Statement]:
    issued = IssuedStatement.objects.filter(tenant=find_tenant(actor, name, cluster=cluster)).order_by("-month")
    statements = list(issued.values_list("body", flat=True))
    if not actor.reads_as_payer(name, cluster):
        return statements
    own = [_paid_by(actor.accounts, statement) for statement in statements]
    return [statement for statement in own if "billingAccounts" in statement]


def _paid_by(accounts: Collection[str], whole: Statement) -> Statement:
    """Without the time, the names and the amounts of any other payer."""
    statement = whole.copy()
    statement["partial"] = True
    statement["lines"] = [line for line in whole["lines"] if line.get("billingAccount") in accounts]
    statement["holds"] = [hold for hold in whole["holds"] if hold.get("billingAccount") in accounts]
    statement["waived"] = [hold for hold in whole["waived"] if hold.get("billingAccount") in accounts]
    total = sum(money.read_stored(line["amount"], whole["currency"]) for line in statement["lines"])
    statement["total"] = money.format_amount(total, whole["currency"])
    if whole["status"] == "held" and not statement["holds"]:
        statement["status"] = "draft"
    statement.pop("deferred", None)
    payers = statement.pop("billingAccounts", {})
    statement |= omit_empty(billingAccounts={name: payer for name, payer in payers.items() if name in accounts})
    return statement


def month_of_statements(actor: Actor, month: Month, *, cluster: ClusterContext) -> MonthOfStatements:
    require(actor, READ_STATEMENTS, cluster=cluster)
    closed = is_closed(cluster, month)
    drafts, currency = unissued_statements(cluster, month), month.currency
    if closed:
        # What a closed month still holds back must not reach an invoice through its export.
        statements, unissued = sorted(_issued(cluster, month), key=lambda statement: statement["tenant"]), drafts
    else:
        statements, unissued = drafts, []
    lines = [line for body in totals.in_currency(statements, currency) for line in totals.lines_of(body, currency)]
    ready = [money.read_stored(draft["total"], currency) for draft in drafts if draft["status"] == "draft"]
    answer: MonthOfStatements = {
        "cluster": cluster.name,
        "month": str(month),
        "currency": currency,
        "closed": closed,
        "statements": statements,
        "unissued": unissued,
        "byPlan": totals.by_plan(lines, currency),
        "total": money.format_amount(sum(line.amount for line in lines), currency),
        "readyTotal": money.format_amount(sum(ready), currency),
    }
    answer |= omit_empty(byAccount=totals.by_account(statements, currency))
    answer |= omit_empty(otherTotals=totals.in_other_currencies(statements, currency))
    if drafts and (restored_at := issues.restored_at(month)):
        answer["restoredAt"] = rfc3339(restored_at)
    return answer


def _issued(cluster: ClusterContext, month: Month) -> Iterator[Statement]:
    columns = ("tenant", "tenant__name", "tenant__released_at", Cast("body", TextField()))
    for pk, name, released_at, body in issued_in(cluster, month).values_list(*columns):
        statement: Statement = orjson.loads(body)
        if statement["tenant"] != (name_now := record_name(pk, name, released_at)):
            statement["archivedAs"] = name_now
        yield statement


class MonthDue(NamedTuple):
    """A month that has ended, and has statements to issue."""

    month: Month
    closed: bool
    ready: int
    on_hold: list[str]
    accounts: list[str]  # whose statements wait for those, once the month is closed


def still_to_issue(actor: Actor, *, excluding: Month | None = None, cluster: ClusterContext) -> list[MonthDue]:
    """What closed months still hold back, earlier months that were left open, and the next to close. Oldest first."""
    require(actor, READ_STATEMENTS, cluster=cluster)
    closed = [Month.parse(month) for month in Closing.objects.of(cluster).values_list("month", flat=True)]
    months = {*_may_have_unissued(cluster, closed), *earlier_months(cluster)}
    if closed and len(billing_calendar.load().currencies) > 1:
        months.add(max(closed))  # a correction in the old currency may hold a tenant that has left
    next_to_close = first_open_month(cluster) or Month.present() - 1
    if next_to_close < Month.present() and not passed_over(cluster, next_to_close):
        months.add(next_to_close)
    due = []
    for month in sorted(months):
        if month == excluding:
            continue
        drafts = unissued_statements(cluster, month)
        on_hold = [draft["tenant"] for draft in drafts if draft["status"] == "held"]
        if drafts:
            accounts = _waiting_accounts(cluster, month) if month in closed else []
            ready = len(drafts) - len(on_hold)
            due.append(MonthDue(month, closed=month in closed, ready=ready, on_hold=on_hold, accounts=accounts))
    return due


def _waiting_accounts(cluster: ClusterContext, month: Month) -> list[str]:
    names: set[str] = set()
    for draft in unissued_drafts(cluster, month).values():
        names |= draft.accounts - draft.terms.issued_accounts
    return sorted(names)


def _may_have_unissued(cluster: ClusterContext, months: list[Month]) -> list[Month]:
    """Those in which a tenant with no statement was there, or has an adjustment. The rest are spared their drafts."""
    of_cluster = Q(tenant__cluster=cluster.id)
    issued = _tenants_by_month(IssuedStatement.objects.filter(of_cluster))
    adjusted = _tenants_by_month(Adjustment.objects.filter(of_cluster))
    stays = list(Stay.objects.filter(of_cluster).values_list("tenant", "start", "end"))

    def was_there(window: Window) -> set[int]:
        return {tenant for tenant, start, end in stays if start < window.end and (end is None or end > window.start)}

    return [month for month in months if (was_there(month.window) | adjusted[str(month)]) - issued[str(month)]]


def _tenants_by_month(entries: QuerySet[IssuedStatement] | QuerySet[Adjustment]) -> dict[str, set[int]]:
    tenants = defaultdict(set)
    for tenant, month in entries.values_list("tenant", "month"):
        tenants[month].add(tenant)
    return tenants


def first_month(actor: Actor, name: str, *, cluster: ClusterContext) -> Month:
    """The first one that can have a statement for the tenant."""
    first_stay = find_tenant(actor, name, cluster=cluster).stays.order_by("start").first()
    return Month.of(first_stay.start) if first_stay else Month.present()
