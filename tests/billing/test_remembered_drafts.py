"""A month's drafts are remembered between reads, and no change of the books is missed. It is 2 February."""

import re
from datetime import UTC, datetime

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing.books import ledger, remembered_drafts
from billing.books.months import Month
from gentian_console.base import per_read, times
from gentian_console.clusters.context import default_cluster
from tenants.models import MeterState, Stay, Tenant, UnknownStretch
from tests.support.callers import CLUSTER

JANUARY = f"{CLUSTER}/statements/2026-01"
FIFTH, SIXTH = (datetime(2026, 1, day, tzinfo=UTC) for day in (5, 6))


def corp_row():
    return Tenant.objects.filter(name="corp")


CHANGES = {
    "price": lambda finance: finance.price(2, "90.00", "2026-01-20"),
    "adjustment": lambda finance: finance.post("tenants/corp/adjustments", month="2026-01", amount="5", reason="Work"),
    "waiver": lambda finance: finance.post("tenants/corp2/waivers", month="2026-01", reason="Agreed"),
    "outage": lambda finance: finance.post("outages", **{"from": "2026-01-05", "to": "2026-01-06"}, reason="Fire"),
    "closing": lambda finance: finance.close(),
    "payer": lambda finance: finance.put(
        f"{CLUSTER}/tenants/corp/billing-account", {"account": "wiki", "from": "2026-01-10"}
    ),
    "payer's name": lambda finance: finance.put("/v1/billing-accounts/shop", {"displayName": "Store"}),
    "tenant's name": lambda _: corp_row().update(display_name="Corporation"),
    "stay": lambda _: Stay.objects.filter(tenant__name="corp").update(end=SIXTH),
    "gap": lambda _: UnknownStretch.objects.create(tenant=corp_row().get(), start=FIFTH, end=SIXTH),
    "silence": lambda _: corp_row().update(confirmed_at=SIXTH),
}


def tables_read_by(work):
    with CaptureQueriesContext(connection) as queries:
        work()
    return {table for query in queries for table in re.findall(r'(?:FROM|JOIN) "(\w+)"', query["sql"])}


@pytest.mark.both_databases
@pytest.mark.parametrize("change", CHANGES)
def test_the_next_read_shows_a_change(finance, shop, change):
    before = finance.read(JANUARY)

    CHANGES[change](finance)

    after = finance.read(JANUARY)
    cache.clear()
    assert before != after == finance.read(JANUARY)


def test_every_table_that_a_draft_reads_is_looked_at_before_it_is_reused(finance, shop):
    cluster, january = default_cluster(), Month(2026, 1)
    finance.close("2025-12")
    finance.price(1, "41.00", "2025-12-10")  # so that the issued month is worked out again

    def read():
        with per_read.reading():
            remembered_drafts.unissued_statements(cluster, january)

    of_drafts = tables_read_by(lambda: ledger.unissued_drafts(cluster, january))
    read()

    assert "billing_issuedstatement" in of_drafts
    assert of_drafts <= tables_read_by(read)


@pytest.fixture
def times_drafted(monkeypatch):
    calls = []

    def counting(cluster, month):
        calls.append(month)
        return ledger.unissued_drafts(cluster, month)

    monkeypatch.setattr(remembered_drafts, "unissued_drafts", counting)
    return calls


def test_a_month_that_has_ended_is_drafted_once_and_the_running_one_each_time(finance, wait_until, times_drafted):
    for moment in ("2026-02-02T01:00:00", "2026-02-02T01:00:01"):
        wait_until(moment)
        finance.read(JANUARY)
        running = finance.read(f"{CLUSTER}/statements/2026-02")

    assert list(map(str, times_drafted)) == ["2026-01", "2026-02", "2026-02"]
    assert running["statements"][0]["lines"][-1]["to"] == "2026-02-02T01:00:01Z"


def test_it_is_drafted_again_once_the_meter_has_passed_its_end(finance, times_drafted):
    end = Month(2026, 1).window.epochs[1]
    for counted_to in (end - 1, end, int(times.now().timestamp())):
        MeterState.objects.update_or_create(pk=default_cluster().id, defaults={"began": 0, "counted_to": counted_to})
        finance.read(JANUARY)

    assert len(times_drafted) == 2


def test_outside_a_read_nothing_is_reused(finance, times_drafted):
    finance.read(JANUARY)

    remembered_drafts.unissued_statements(default_cluster(), Month(2026, 1))

    assert len(times_drafted) == 2
