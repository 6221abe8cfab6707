"""Closing month after month."""

from tests.benchmark import past
from tests.benchmark.figures import beside, median, seconds
from tests.benchmark.fleet import OTHER_PLAN, PLAN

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
        for plan in (PLAN, OTHER_PLAN):
            price = {"productSku": plan.sku, "amount": "80.00", "validFrom": "2020-01-01"}
            shape.http.post(f"{cluster.routes}/prices", json=price)
    months = past.months()
    pages, closed = [], []
    for month in months:
        past.add_moves(shape, month)
        if month in months[:COMPARED] + months[-COMPARED:]:
            pages.append(median(lambda month=month: open_page(month), 3 if len(shape.clusters) == 1 else 1))
        closed.append(seconds(lambda month=month: close(month)))
    after = f"after {len(months) - COMPARED} closed months"
    yield beside(f"The Billing page {after}", pages[-COMPARED:], pages[:COMPARED], goal=1.5)
    yield beside(f"Closing {after}", closed[-COMPARED:], closed[:COMPARED], goal=1.5)
