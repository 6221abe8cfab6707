"""Routes for billing accounts."""

from typing import Any, Literal, NotRequired, TypedDict

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ListField

from billing.accounts import account_statements, accounts, forecast, grants
from billing.answers import AccountAnswer, AccountStatement
from billing.api.grants import GrantAnswer, grant_answer
from billing.api.statements import FormatQuery
from billing.arithmetic.reductions import as_percent
from billing.books import totals
from billing.books.months import Month
from billing.statements import exports
from billing.statements.pdf import files
from gentian_console.access.rights import ASSIGN_ACCOUNT, READ_ACCOUNT, REMOVE_ACCOUNT, SET_ACCOUNT
from gentian_console.base import times
from gentian_console.base.documents import omit_empty
from gentian_console.base.downloads import attachment
from gentian_console.web.api.inputs import Flag, Input, Number, Text, Time
from gentian_console.web.api.openapi import operation
from gentian_console.web.api.views import ConsoleView
from tenants.api.warnings import Warned, warning_fields


class ListedAccount(AccountAnswer):
    tenants: list[str]


class AccountsAnswer(TypedDict):
    billingAccounts: list[ListedAccount]


class Accounts(ConsoleView):
    @operation("list_billing_accounts", READ_ACCOUNT, {200: AccountsAnswer})
    def get(self, request: Request) -> Response:
        """The accounts, each with its tenants. It takes `can_audit`, or an account's own group."""
        readable, members = accounts.readable_accounts(self.actor), accounts.tenants_by_account()
        listed = [{**accounts.as_answer(account), "tenants": list(members[account.name])} for account in readable]
        return Response({"billingAccounts": listed})


class AccountForecast(TypedDict):
    total: str
    complete: bool
    overBudget: bool
    estimate: NotRequired[bool]  # what is metered is taken to go on as in the last week


class FormerAnswer(TypedDict):
    until: str  # a date, which is not included
    costCenter: NotRequired[str]
    reference: NotRequired[str]
    discountPercent: NotRequired[float]


class AccountDetailAnswer(ListedAccount):
    former: NotRequired[list[FormerAnswer]]  # the newest first
    currency: str
    monthSoFar: str  # these two are after the discount, and before grants
    forecast: AccountForecast
    grants: NotRequired[list[GrantAnswer]]


class AccountBody(Input):
    displayName = Text()
    costCenter = Text(required=False, allow_blank=True)
    address = Text(required=False, allow_blank=True)
    emails = ListField(child=Text(), required=False)
    reference = Text(required=False, allow_blank=True, help_text="Such as a purchase order. Statements print it.")
    validFrom = Text(
        required=False, help_text="From when `costCenter`, `reference` and `discountPercent` hold. By default today."
    )
    discountPercent = Number(required=False, allow_null=True, help_text="From 0 to 100, with at most two decimals.")
    monthlyBudget = Text(required=False, allow_blank=True, allow_null=True, help_text="An amount, as a string.")
    budgetCurrency = Text(required=False, help_text="For a new amount, GENTIAN_CURRENCY by default.")


class AccountEditAnswer(Warned):
    status: Literal["updated", "unchanged", "removed"]
    name: str
    erased: NotRequired[dict[str, Any]]  # the fields that it had and the body left out, with their old values


class AccountDetail(ConsoleView):
    @operation("read_billing_account", READ_ACCOUNT, {200: AccountDetailAnswer})
    def get(self, request: Request, name: str) -> Response:
        """An account, its tenants and its present month. It takes `can_audit`, or the account's own group."""
        account = accounts.find_account(self.actor, name)
        so_far = account_statements.account_statement(self.actor, name, Month.present())
        expected = forecast.account_forecast(self.actor, name)
        present = {
            "tenants": list(accounts.tenants_by_account(only=account)[account.name]),
            "currency": so_far["currency"],
            "monthSoFar": totals.before_grants(so_far),
            "forecast": AccountForecast(
                total=expected.total, complete=expected.is_complete, overBudget=expected.is_over
            )
            | omit_empty(estimate=expected.is_estimate),
        }
        former = [
            {"until": str(row.until)}
            | omit_empty(costCenter=row.cost_center, reference=row.reference, discountPercent=as_percent(row.discount))
            for row in account.former_references.order_by("-until")
        ]
        granted = [grant_answer(outlook) for outlook in grants.grants_of(self.actor, name)]
        return Response({**accounts.as_answer(account), **present, **omit_empty(former=former, grants=granted)})

    @operation("set_billing_account", SET_ACCOUNT, {200: AccountEditAnswer}, body=AccountBody)
    def put(self, request: Request, name: str) -> Response:
        """Make or replace an account. Issued statements keep what they printed."""
        body = AccountBody.from_body(request)
        valid_from = times.parse_date("validFrom", body["validFrom"]) if "validFrom" in body else None
        edit = accounts.set_account(self.actor, accounts.read_account(name, body), valid_from=valid_from)
        answer = AccountEditAnswer(status="updated" if edit.is_changed else "unchanged", name=name)
        return Response(answer | omit_empty(erased=edit.erased) | warning_fields(edit.warnings))

    @operation("remove_billing_account", REMOVE_ACCOUNT, {200: AccountEditAnswer})
    def delete(self, request: Request, name: str) -> Response:
        """Remove an account that pays for no time."""
        accounts.remove_account(self.actor, name)
        return Response(AccountEditAnswer(status="removed", name=name))


class StatementOfAccount(ConsoleView):
    @operation("billing_account_statement", READ_ACCOUNT, {200: AccountStatement}, query=FormatQuery)
    def get(self, request: Request, name: str, month: str) -> HttpResponse:
        """One statement over an account's tenants. It takes `can_audit`, or the account's own group."""
        accounts.find_account(self.actor, name)
        file_format = FormatQuery.from_query(request)["format"]
        if file_format == "pdf":
            return attachment(*files.of_account(self.actor, name, Month.parse(month)))
        statement = account_statements.account_statement(self.actor, name, Month.parse(month))
        return (
            Response(statement) if file_format == "json" else exports.download_account_statement(statement, file_format)
        )


class AssignmentBody(Input):
    account = Text(allow_null=True, help_text="Null: none.")
    dryRun = Flag()

    def get_fields(self) -> dict[str, Any]:
        return {
            "from": Time(required=False, help_text="RFC 3339, or a UTC date. By default now."),
            **super().get_fields(),
        }


class AssignmentAnswer(TypedDict):
    status: Literal["updated", "preview"]
    tenant: str
    account: NotRequired[str]
    message: str


class TenantAccount(ConsoleView):
    @operation("assign_billing_account", ASSIGN_ACCOUNT, {200: AssignmentAnswer}, body=AssignmentBody)
    def put(self, request: Request, tenant: str) -> Response:
        """Put a tenant into an account, or into none, from a moment on. It replaces what was set for later."""
        body = AssignmentBody.from_body(request)
        service = accounts.preview_assignment if body["dryRun"] else accounts.assign
        assignment = service(self.actor, tenant, body["account"], start=body.get("from"), cluster=self.cluster)
        answer = AssignmentAnswer(
            status="preview" if body["dryRun"] else "updated", tenant=tenant, message=assignment.sentence
        )
        return Response(answer | omit_empty(account=body["account"]))
