"""The work that is measured, in the order in which each step leaves what the next one needs."""

from tests.benchmark import billing, jobs, past, reads, writes
from tests.benchmark.figures import Figure
from tests.benchmark.shapes import AtScale

MAX_MEGABYTES = 1000


def everything(shape):
    yield from jobs.first_passes(shape)
    past.begin_stays(shape)
    past.add_samples(shape)
    shape.console.run("prune")
    if isinstance(shape, AtScale):
        shape.fleet.postgres.query("console", "VACUUM ANALYZE")
    shape.start()
    jobs.await_rest(shape)
    yield from jobs.minutes(shape)
    yield from billing.closings(shape)
    yield from reads.own_database(shape)
    yield from reads.beside_kubectl(shape)
    yield reads.report(shape)
    yield reads.usage(shape)
    yield reads.metrics(shape)
    yield jobs.sampler(shape)
    yield from jobs.enforcing(shape)
    yield from writes.everything(shape)
    for part in shape.parts:
        yield Figure(f"Peak memory of {part}", shape.peak_bytes(part) / 10**6, at_most=MAX_MEGABYTES, unit="MB")
