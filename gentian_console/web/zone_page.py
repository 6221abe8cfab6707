"""A person chooses the time zone of their pages. The choice is kept in their browser."""

from datetime import timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _

from gentian_console.access.actors import Actor
from gentian_console.clusters.context import ClusterContext
from gentian_console.web import zones
from gentian_console.web.forms import Form
from gentian_console.web.long_select import LongSelect
from gentian_console.web.pages import page, show

KEPT_FOR = timedelta(days=400)  # the longest that browsers allow


class ZoneForm(Form):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, initial={"zone": request.COOKIES.get(zones.CHOSEN_COOKIE)})
        choices = [("", _("That of my browser")), *((name, name) for name in sorted(zones.known_names()))]
        self.fields["zone"] = forms.ChoiceField(
            label=_("Time zone"), choices=choices, required=False, widget=LongSelect
        )


@page
def choose_zone(request: HttpRequest, actor: Actor, cluster: ClusterContext) -> HttpResponse:
    form = ZoneForm(request)
    if not form.is_valid():
        return show(request, "access/time_zone.html", {"form": form}, status=form.status)
    messages.success(request, _("Saved your time zone for this browser."))
    response = redirect("time-zone")
    response.set_cookie(
        zones.CHOSEN_COOKIE,
        form.cleaned_data["zone"],
        max_age=KEPT_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


urlpatterns = [path("time-zone", choose_zone, name="time-zone")]
