"""Closing month after month."""

import statistics
from functools import partial

from plans.sources.seed import ladder
from tests.benchmark import baselines, past
from tests.benchmark.figures import Figure, beside, race, seconds
from tests.support.pdfs import unzipped

COMPARED = 3  # months at either end


def closings(shape):
    def close(month):
        for cluster in shape.clusters:
            issued = shape.http.post(f"{cluster.routes}/statements/{month}/close").json()["issued"]
            assert len(issued) == len(cluster.tenants)

    def open_page(month):
        for cluster in shape.clusters:
            shape.browser.get(f"{'' if cluster is shape.first else f'/clusters/{cluster.name}'}/billing/{month}")

    for cluster in shape.clusters:
        for sku in (*(plan.sku for plan in ladder()), "requests.cpu", "requests.memory"):
            price = {"productSku": sku, "amount": "80.00", "validFrom": "2020-01-01"}
            shape.http.post(f"{cluster.routes}/prices", json=price)
    *months, left_open = past.months()
    pages, pages_again, closed = [], [], []
    for month in months:
        past.add_moves(shape, month)
        if month in months[:COMPARED] + months[-COMPARED:]:
            pages.append(seconds(partial(open_page, month)))
            pages_again.append(seconds(partial(open_page, month)))
        closed.append(seconds(partial(close, month)))
    past.add_moves(shape, left_open)
    after = f"after {len(months) - COMPARED} closed months"
    yield beside(f"The Billing page {after}", pages[-COMPARED:], pages[:COMPARED], goal=1.5)
    yield Figure("… read again", statistics.median(pages_again[-COMPARED:]))
    yield beside(f"Closing {after}", closed[-COMPARED:], closed[:COMPARED], goal=1.5)


def pdfs(shape):
    """The first reader of a closed month has them all drawn."""
    answer = shape.http.get(f"{shape.first.routes}/statements/{past.months()[-3]}", params={"format": "pdf"})
    return Figure("Each PDF of a month's ZIP", answer.elapsed.total_seconds() / len(unzipped(answer)), at_most=0.02)


def metered_year(shape):
    def read():
        for month in past.months()[-12:]:
            shape.http.get(f"/v1/tenants/{past.METERED_TENANT}/statements/{month}/usage")

    work = "A year of one tenant's metered use, by day and workload"
    return race(work, read, lambda: baselines.kubectl_get_quotas(shape), goal=1 / 5, rounds=3)
