"""The pages of billing accounts."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from billing.accounts import account_statements, accounts, forecast, grants
from billing.arithmetic.reductions import as_percent
from billing.books import totals
from billing.books.months import Month
from billing.pages.currency_field import currency_field
from billing.pages.months import begun, neighbours
from billing.statements import exports
from billing.statements.pdf import files
from gentian_console.access import retired_groups
from gentian_console.access.actors import Actor
from gentian_console.access.rights import ASSIGN_ACCOUNT, READ_TENANT, REMOVE_ACCOUNT, SET_ACCOUNT
from gentian_console.base import documents
from gentian_console.base.downloads import attachment
from gentian_console.base.errors import BadInput, EditedMeanwhile
from gentian_console.base.resources import RESERVED_KEYS, STORAGE
from gentian_console.clusters.context import ClusterContext, configured_clusters
from gentian_console.web import zones
from gentian_console.web.addresses import links_under
from gentian_console.web.forms import Done, WriteForm
from gentian_console.web.long_select import LongSelect
from gentian_console.web.pages import page, page_needing, show
from gentian_console.web.questions import Question, ask_first
from gentian_console.web.time_field import OptionalTimeField
from plans.pricing import prices
from tenants.models import BillingAccount, Tenant
from tenants.pages.activity import event_facts
from tenants.pages.all_tenants import Row
from tenants.state.payers import accounts_now
from tenants.state.states import find_tenant, privileged_states

_KEYS = (*RESERVED_KEYS, STORAGE.key)


@page
def account_list(request: HttpRequest, actor: Actor, cluster: ClusterContext) -> HttpResponse:
    readable, members = accounts.readable_accounts(actor), accounts.tenants_by_account()
    listed = [(accounts.as_answer(account), len(members[account.name])) for account in readable]
    return show(request, "billing/accounts.html", {"tab": "billing", "accounts": listed})


@page
def account(request: HttpRequest, actor: Actor, cluster: ClusterContext, name: str) -> HttpResponse:
    zones.use(Month.present().zone)
    found = accounts.find_account(actor, name)
    members, rows = accounts.tenants_by_account(only=found)[found.name].values(), []
    for place in configured_clusters():
        states = privileged_states(place, Tenant.objects.of(place).filter(pk__in=members).order_by("name"))
        current = prices.current(place)
        rows += [(Row(state), current) for state in states]
    so_far = account_statements.account_statement(actor, name, Month.present())
    context = {
        "tab": "billing",
        "account": accounts.as_answer(found),
        "former": [(row, as_percent(row.discount)) for row in found.former_references.order_by("-until")],
        "rows": rows,
        "keys": _KEYS,
        "retired_groups": retired_groups.to_confirm(retired_groups.of_account(found.name)),
        "so_far": so_far | {"total": totals.before_grants(so_far)},
        "grants": grants.grants_of(actor, name),
        "last_month": Month.present() - 1,
        "forecast": forecast.account_forecast(actor, name),
        "issued": account_statements.issued_to(actor, name),
    }
    return show(request, "billing/account.html", context)


@page
def statement(request: HttpRequest, actor: Actor, cluster: ClusterContext, name: str, month: str = "") -> HttpResponse:
    chosen = begun(month) if month else Month.present()
    zones.use(chosen.zone)
    if request.GET.get("format") == "pdf":
        return attachment(*files.of_account(actor, name, chosen))
    body = account_statements.account_statement(actor, name, chosen)
    if "format" in request.GET:
        return exports.download_account_statement(body, request.GET["format"])
    context = {"tab": "billing", "name": name, "statement": body}
    return show(request, "billing/account_statement.html", context | neighbours(chosen))


@page
def line_event(
    request: HttpRequest,
    actor: Actor,
    cluster: ClusterContext,
    name: str,
    month: str,
    place: str,
    tenant: str,
    number: str,
) -> HttpResponse:
    chosen = begun(month)
    zones.use(chosen.zone)
    event = account_statements.event_of_line(actor, name, chosen, cluster=place, tenant=tenant, number=int(number))
    own = next((served for served in configured_clusters() if served.name == place), None)
    if own and actor.may(READ_TENANT, tenant, cluster=own):
        with links_under(own.address):
            return redirect("event", tenant, number)
    # Who asked for the plan, and why, is the tenant's own affair.
    context = {"tab": "billing", "back": reverse("account-statement", args=[name, chosen])}
    return show(request, "tenants/event.html", context | event_facts(event))


class AccountForm(WriteForm):
    version = forms.CharField(widget=forms.HiddenInput)
    name = forms.CharField(label=_("Name"), help_text=_("Lower-case letters, digits and hyphens. It cannot change."))
    displayName = forms.CharField(label=_("Display name"))
    costCenter = forms.CharField(label=_("Cost centre"), required=False)
    reference = forms.CharField(label=_("Reference"), required=False, help_text=_("Such as a purchase order."))
    discountPercent = forms.CharField(label=_("Discount, in percent"), required=False)
    validFrom = forms.DateField(
        label=_("Cost centre, reference and discount hold from"),
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text=_("Left empty, from today. A statement has those of its month's last day."),
    )
    monthlyBudget = forms.CharField(label=_("Monthly budget"), required=False)
    budgetCurrency = forms.CharField()
    emails = forms.CharField(label=_("E-mail addresses"), required=False, help_text=_("Divided by commas."))
    address = forms.CharField(label=_("Address"), required=False, widget=forms.Textarea({"rows": 3}))

    def __init__(self, request: HttpRequest, present: BillingAccount | None) -> None:
        fields = {**accounts.as_answer(present), "emails": ", ".join(present.emails)} if present else {}
        super().__init__(request, initial=fields | {"version": accounts.version(present)})
        self.fields["name"].disabled = present is not None
        if present is None:
            del self.fields["validFrom"]
        self.fields["budgetCurrency"] = currency_field(self.initial.get("budgetCurrency", ""))

    def account(self) -> BillingAccount:
        given = self.cleaned_data
        return accounts.read_account(given["name"], given | {"emails": re.findall(r"[^\s,;]+", given["emails"])})


@page_needing(SET_ACCOUNT)
def edit_account(request: HttpRequest, actor: Actor, cluster: ClusterContext, name: str = "") -> HttpResponse:
    present = accounts.find_account(actor, name) if name else None
    form = AccountForm(request, present)

    def commit(actor: Actor) -> Done:
        edited = form.account()
        if not name and BillingAccount.objects.filter(name=edited.name).exists():
            raise BadInput("name", "an account has this name already")
        given = form.cleaned_data
        edit = accounts.set_account(actor, edited, valid_from=given.get("validFrom"), based_on=given["version"])
        message = " ".join([_("Saved the account %s.") % edited.display_name, *edit.warnings])
        return Done(message, reverse("account", args=[edited.name]))

    if done := form.confirm(actor, commit):
        return done
    context: dict[str, Any] = {"tab": "billing", "form": form, "name": name}
    if present and isinstance(form.refusal, EditedMeanwhile):
        form.rebase(accounts.version(present))
        context["theirs"] = documents.dump(accounts.as_answer(present))
    return show(request, "billing/edit_account.html", context, status=form.status)


@page_needing(REMOVE_ACCOUNT)
def remove_account(request: HttpRequest, actor: Actor, cluster: ClusterContext, name: str) -> HttpResponse:

    def remove(actor: Actor) -> Done:
        accounts.remove_account(actor, name)
        return Done(_("Removed the account %s.") % name, reverse("accounts"))

    question = Question(
        title=_("Remove the account %s") % name,
        consequence=_("This is refused if it pays for any tenant's time, or has a statement or a grant."),
        back=reverse("account", args=[name]),
    )
    return ask_first(request, actor, question, remove)


class AssignmentForm(WriteForm):
    def __init__(self, request: HttpRequest, choices: list[BillingAccount], present: BillingAccount | None) -> None:
        super().__init__(request, initial={"account": present and present.name})
        options = [("", _("None")), *((account.name, account.display_name) for account in choices)]
        self.fields["account"] = forms.ChoiceField(
            label=_("Billing account"), choices=options, required=False, widget=LongSelect
        )
        self.fields["from"] = OptionalTimeField(_("From"), _("Left empty, from now."))


@page_needing(ASSIGN_ACCOUNT)
def assign(request: HttpRequest, actor: Actor, cluster: ClusterContext, tenant: str) -> HttpResponse:
    zones.use(Month.present().zone)
    row = find_tenant(actor, tenant, cluster=cluster)
    form = AssignmentForm(request, accounts.readable_accounts(actor), accounts_now(cluster).get(row.pk))

    def submit(service: Callable[..., accounts.Assignment], actor: Actor) -> accounts.Assignment:
        return service(actor, tenant, form.cleaned_data["account"], start=form.cleaned_data["from"], cluster=cluster)

    def commit(actor: Actor) -> Done:
        return Done(submit(accounts.assign, actor).sentence, reverse("statements", args=[tenant]))

    if done := form.confirm(actor, commit):
        return done
    context = {
        "tab": "billing",
        "tenant": row,
        "form": form,
        "memberships": row.memberships.order_by("start"),
        "preview": form.preview(partial(submit, accounts.preview_assignment, actor)) if form.is_bound else None,
    }
    return show(request, "billing/assign.html", context, status=form.status)
