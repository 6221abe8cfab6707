"""Namespaces, and adding and removing tenants."""

from functools import partial

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from billing.accounts import accounts
from gentian_console.access.actors import Actor
from gentian_console.access.rights import ADD_TENANT, ASSIGN_ACCOUNT, CONFIRM_CUSTOMER, REMOVE_TENANT
from gentian_console.base.errors import BadInput
from gentian_console.base.times import rfc3339
from gentian_console.clusters.context import ClusterContext, Mode
from gentian_console.web.forms import ChangeForm, Done, WriteForm
from gentian_console.web.long_select import LongSelect
from gentian_console.web.pages import page_needing, show
from gentian_console.web.time_field import OptionalTimeField
from plans.catalog.add_on import counts_in
from plans.catalog.catalog import Catalog
from plans.sources.mirror import plans_to_offer
from tenants.changes.kinds import adding, removal
from tenants.changes.kinds.adding import NewTenant
from tenants.changes.kinds.moves import Move
from tenants.enforcement import customers
from tenants.manifest import MAX_NAME_LENGTH
from tenants.models import BillingAccount
from tenants.pages import moving
from tenants.state.states import find_tenant, state_of

NO_PLAN = "-"


class AddForm(moving.GuardedForm):
    tenant = forms.CharField(
        label=_("Name"),
        help_text=_("Up to %d lower-case letters, digits and hyphens. It cannot change.") % MAX_NAME_LENGTH,
    )
    displayName = forms.CharField(label=_("Display name"), required=False)
    namespace = forms.CharField(
        label=_("Namespace"), required=False, help_text=_("Name one to adopt it. Left empty, tenant-<name> is made.")
    )
    plan = forms.ChoiceField(label=_("Plan"))
    sameCustomer = forms.BooleanField(label=_("It is the same customer as before"), required=False)
    billingAccount = forms.ChoiceField(label=_("Billing account"), required=False, widget=LongSelect)
    endsAt = OptionalTimeField(_("Ends at"), _("It is suspended then. Empty: it has no end."))
    stop = forms.BooleanField(label=_("Stop its pods then"), required=False)

    def __init__(self, request: HttpRequest, catalog: Catalog, payers: list[BillingAccount]) -> None:
        given = {key: request.GET[key] for key in ("tenant", "namespace", "plan") if request.GET.get(key)}
        super().__init__(request, initial={"plan": catalog.default and catalog.default.name} | given)
        self.offer_add_ons(catalog, counts_in(request.GET.get("addOns", "")))
        choices = [(plan.name, plan.display_name) for plan in catalog if not plan.retired]
        self.fields["plan"].choices = [*choices, (NO_PLAN, _("No ceiling yet"))]  # type: ignore[attr-defined]
        accounts = [(account.name, account.display_name) for account in payers]
        self.fields["billingAccount"].choices = [("", _("None")), *accounts]  # type: ignore[attr-defined]

    @property
    def new_tenant(self) -> NewTenant:
        given = self.cleaned_data
        return NewTenant(
            name=given["tenant"],
            display_name=given["displayName"],
            namespace=given["namespace"],
            plan=None if given["plan"] == NO_PLAN else given["plan"],
            same_customer=given["sameCustomer"],
            add_ons=self.add_ons or {},
            ends_at=rfc3339(given["endsAt"]) if given["endsAt"] else "",
            stop=given["stop"],
            billing_account=given["billingAccount"],
        )


@page_needing(ADD_TENANT)
def add_tenant(request: HttpRequest, actor: Actor, cluster: ClusterContext) -> HttpResponse:
    payers = accounts.readable_accounts(actor) if actor.may(ASSIGN_ACCOUNT) else []
    form = AddForm(request, plans_to_offer(cluster), payers)

    def commit(actor: Actor) -> Done:
        return moving.after(adding.add_tenant(actor, form.new_tenant, force=form.forcing, cluster=cluster))

    def look() -> Move:
        return adding.preview_add(actor, form.new_tenant, force=True, cluster=cluster)

    if done := form.confirm(actor, commit):
        return done
    preview = form.preview(look) if form.is_bound else None
    context = {"tab": "tenants", "form": form, "preview": preview, "adopting": request.GET.get("namespace")}
    context |= {"has_accounts": bool(payers), "can_end": cluster.allows(Mode.ENFORCE)}
    return show(request, "tenants/add.html", context, status=form.status)


class CustomerForm(WriteForm):
    customer = forms.ChoiceField(
        label=_("It belongs to"),
        widget=forms.RadioSelect,
        choices=[
            ("same", _("The customer on record. Their people read it, and it goes on their bill.")),
            ("new", _("A new customer. The record is archived, and its people and account lose the tenant.")),
        ],
    )
    reason = forms.CharField(label=_("Reason"), required=False, max_length=200, help_text=_("Optional, for the log."))


@page_needing(CONFIRM_CUSTOMER)
def confirm_customer(request: HttpRequest, actor: Actor, cluster: ClusterContext, tenant: str) -> HttpResponse:
    form = CustomerForm(request)

    def commit(actor: Actor) -> Done:
        is_same = form.cleaned_data["customer"] == "same"
        done = customers.confirm_customer(actor, tenant, same_customer=is_same, cluster=cluster)
        return Done(done, reverse("resources", args=[tenant]))

    if done := form.confirm(actor, commit):
        return done
    state = state_of(actor, find_tenant(actor, tenant, cluster=cluster))
    if not state.row.waits_for_person:
        return redirect("resources", tenant)
    preview = {"fingerprint": state.row.standing}
    context = {"tab": "tenants", "tenant": state.row, "problems": state.problems, "form": form, "preview": preview}
    return show(request, "tenants/customer.html", context, status=form.status)


class RemoveForm(ChangeForm):
    name = forms.CharField(label=_("To confirm, type the tenant's name"))
    release = forms.BooleanField(
        label=_("Also release the name, for another customer"),
        required=False,
        help_text=_("This archives the history and empties the tenant's groups. It cannot be undone."),
    )
    force = forms.BooleanField(label=_("Remove it although its pods run on"), required=False)
    confirmation_fields = ("reason", "name", "release", "force")


@page_needing(REMOVE_TENANT)
def remove_tenant(request: HttpRequest, actor: Actor, cluster: ClusterContext, tenant: str) -> HttpResponse:
    form = RemoveForm(request)

    def commit(actor: Actor) -> Done:
        if form.cleaned_data["name"] != tenant:
            raise BadInput("name", f"must be {tenant}")
        release, force = form.cleaned_data["release"], form.cleaned_data["force"]
        if commit := removal.remove_tenant(actor, tenant, release=release, force=force, cluster=cluster):
            done = _("Committed the removal of %s. Its bill ends once it has left the cluster.") % tenant
            return Done(done, reverse("trail", args=[commit]))
        return Done(_("Released the name %s.") % tenant, reverse("tenants"))

    if done := form.confirm(actor, commit):
        return done
    stored = find_tenant(actor, tenant, cluster=cluster)
    form.initial["release"] = stored.has_left
    preview = form.preview(partial(removal.preview_removal, actor, tenant, release=True, cluster=cluster))
    context = {"tab": "tenants", "tenant": stored, "form": form, "preview": preview}
    return show(request, "tenants/remove.html", context, status=form.status)
