"""Activity: each change's trail, and the decision log."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from gentian_console.access import decisions
from gentian_console.access.actors import Actor
from gentian_console.access.models import Decision
from gentian_console.errors import NotFound
from gentian_console.names import one_line
from gentian_console.web.pages import page, show
from tenants.history import activity
from tenants.pages.freshness import freshness

PAGE_SIZE = 50


def _filter(request: HttpRequest, name: str) -> str:
    return one_line(request.GET.get(name, ""))


@page
def changes(request: HttpRequest, actor: Actor) -> HttpResponse:
    tenant = _filter(request, "tenant")
    found = Paginator(activity.changes(actor, tenant), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"tab": "activity", "tenant": tenant, "page": found, "trails": activity.trails(list(found))}
    return show(request, "tenants/activity.html", context | {"freshness": freshness(actor)})


@page
def decision_log(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = {name: _filter(request, name) for name in ("tenant", "outcome")}
    found = Paginator(decisions.read_log(actor, **filters), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"tab": "activity", "page": found, "outcomes": Decision.Outcome.choices, **filters}
    return show(request, "tenants/decisions.html", context)


@page
def trail(request: HttpRequest, actor: Actor, commit: str) -> HttpResponse:
    trails = activity.trails(list(activity.changes(actor).filter(commit=one_line(commit)).order_by("kind", "name")))
    if not trails:
        raise NotFound(f"No change to this cluster has the commit {commit[:64]}.")
    context = {
        "tab": "activity",
        "change": trails[0].change,
        "trails": [each for each in trails if each.change.kind == "tenant"],
        "waiting": any(each.waiting for each in trails),
        "freshness": freshness(actor),
    }
    return show(request, "tenants/trail.html", context, "trail")
