"""A month's amounts by plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from billing.answers import AccountStatement, AccountTotal, PlanTotal, Statement
from plans.pricing import money


class LineAmount(NamedTuple):
    tenant: str
    group: str  # a plan's name, or another kind of line, as in "(corrections)"
    amount: int


def lines_of(body: Statement, currency: str) -> Iterator[LineAmount]:
    for line in body["lines"]:
        group = f"+ {line['addOn']}" if "addOn" in line else line.get("plan") or f"({line['kind']}s)"
        yield LineAmount(body["tenant"], group, money.read_stored(line["amount"], currency))


def by_plan(lines: Iterable[LineAmount], currency: str) -> list[PlanTotal]:
    """The plans first, from the largest amount down."""
    amounts: dict[str, int] = defaultdict(int)
    tenants: dict[str, set[str]] = defaultdict(set)
    for line in lines:
        amounts[line.group] += line.amount
        tenants[line.group].add(line.tenant)
    groups = sorted(amounts, key=lambda group: (group.startswith("("), -amounts[group]))
    return [
        {"plan": group, "tenants": len(tenants[group]), "amount": money.format_amount(amounts[group], currency)}
        for group in groups
    ]


def in_currency(statements: Iterable[Statement], currency: str) -> list[Statement]:
    return [statement for statement in statements if statement["currency"] == currency]


def in_other_currencies(statements: Iterable[Statement], currency: str, *, account: str = "") -> dict[str, str]:
    """Earlier versions could issue one month in two currencies. No total adds those up."""
    amounts: dict[str, int] = defaultdict(int)
    for statement in statements:
        if (own := statement["currency"]) != currency:
            lines = [line for line in statement["lines"] if account in ("", line.get("billingAccount"))]
            amounts[own] += sum(money.read_stored(line["amount"], own) for line in lines)
    return {own: money.format_amount(amount, own) for own, amount in amounts.items()}


def paid_by(account: str, statement: Statement) -> str:
    currency = statement["currency"]
    lines = [line for line in statement["lines"] if line.get("billingAccount") == account]
    return money.format_amount(sum(money.read_stored(line["amount"], currency) for line in lines), currency)


def before_grants(statement: AccountStatement) -> str:
    currency = statement["currency"]
    lines = [line for line in statement["lines"] if line["kind"] != "grant"]
    return money.format_amount(sum(money.read_stored(line["amount"], currency) for line in lines), currency)


def by_account(statements: Iterable[Statement], currency: str) -> list[AccountTotal]:
    """From the largest amount down. Empty where no line is in an account."""
    amounts: dict[str, int] = defaultdict(int)
    tenants: dict[str, set[str]] = defaultdict(set)
    titles = {"": ""}
    for statement in in_currency(statements, currency):
        titles |= {name: payer["displayName"] for name, payer in statement.get("billingAccounts", {}).items()}
        for name in statement.get("billingAccounts", {}):
            tenants[name].add(statement["id"])
        for line in statement["lines"]:
            amounts[line.get("billingAccount", "")] += money.read_stored(line["amount"], currency)
            tenants[line.get("billingAccount", "")].add(statement["id"])
    names = sorted(tenants, key=lambda name: (not name, -amounts[name], name)) if any(tenants) else []
    return [
        {
            "account": name,
            "displayName": titles[name],
            "tenants": len(tenants[name]),
            "amount": money.format_amount(amounts[name], currency),
        }
        for name in names
    ]
