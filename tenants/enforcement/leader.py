"""Of all processes, one leads a cluster: it alone writes the quotas and the record. The others ask it for a pass."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from threading import Event, Thread

from django import db

from gentian_console.base import times
from gentian_console.base.documents import Document
from gentian_console.base.errors import Refusal, Unavailable
from gentian_console.base.leadership import Lead, try_to_lead
from gentian_console.base.locks import give_back_connection
from gentian_console.clusters.context import ClusterContext, has_several
from tenants.enforcement import passes
from tenants.enforcement.controller import Controller
from tenants.enforcement.work_queue import Work
from tenants.history.meter import feeds
from tenants.models import MirrorState, PassRequest

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # between two looks for requests
ELECTION_SECONDS = 1  # between two tries to lead
CHECK_INTERVAL = timedelta(minutes=1)
FIRST_RETRY_SECONDS = 2  # after work that failed. It doubles, until the minute's check comes first
LONGEST_WAIT = timedelta(minutes=15)  # of a command, for the leader's answer


def _lead(cluster: ClusterContext) -> AbstractContextManager[Lead | None]:
    return try_to_lead(f"pass{cluster.repository.scope}")


@contextmanager
def _lead_as_controller(cluster: ClusterContext) -> Iterator[Lead | None]:
    """A command and the stand-in lead too, for one pass. A second lock tells a controller from those."""
    with _controller_lock(cluster) as is_first:
        if not is_first:
            yield None
            return
        with _lead(cluster) as lead:
            yield lead


def _controller_lock(cluster: ClusterContext) -> AbstractContextManager[Lead | None]:
    return try_to_lead(f"controller{cluster.repository.scope}")


def has_controller(cluster: ClusterContext) -> bool:
    with _controller_lock(cluster) as was_free:
        return not was_free


# Asking


def request_pass(cluster: ClusterContext, tenant: str | None = None) -> None:
    """After a write. It does not wait. With no tenant, it asks for a full pass."""
    request = {"cluster_id": cluster.id, "command": "", "argument": tenant or ""}
    if not PassRequest.objects.filter(**request).exists():
        PassRequest.objects.create(**request)


def run_command(cluster: ClusterContext, command: str, argument: str = "") -> Document:
    """Has the leader run one of `passes.COMMANDS`, and waits for its answer. If none leads, this process does."""
    PassRequest.objects.of(cluster).filter(asked_at__lt=times.now() - LONGEST_WAIT).exclude(command="").delete()
    request = PassRequest(cluster_id=cluster.id, command=command, argument=argument)
    deadline = time.monotonic() + LONGEST_WAIT.total_seconds()
    try:
        while request.answer is None:
            with _lead(cluster) as lead:
                if lead and not _renew(request):
                    return passes.COMMANDS[command](cluster, argument)
            if time.monotonic() > deadline:
                raise Unavailable(f"The controller of {cluster.name} has not answered. See its log.", code="busy")
            if request.pk is None:
                request.save()
            give_back_connection()
            time.sleep(POLL_SECONDS)
            _renew(request)
    finally:
        PassRequest.objects.filter(pk=request.pk).delete()
    if "error" in request.answer:
        raise Refusal(request.answer["error"], code=request.answer["code"])
    return dict(request.answer)


def _renew(request: PassRequest) -> bool:
    """Returns whether it has been answered."""
    request.answer = PassRequest.objects.filter(pk=request.pk).values_list("answer", flat=True).first()
    return request.answer is not None


# Answering


def take_requests(cluster: ClusterContext) -> tuple[Work, list[PassRequest]]:
    """The passes that writes have asked for, and the commands that wait for an answer."""
    if not _has_requests(cluster):
        return Work(), []
    waiting = list(PassRequest.objects.of(cluster).filter(answer__isnull=True).order_by("pk"))
    of_writes = [request for request in waiting if not request.command]
    if of_writes:  # first, so that a write that comes during the pass asks anew
        PassRequest.objects.filter(pk__in=[request.pk for request in of_writes]).delete()
    tenants = {request.argument for request in of_writes}
    return Work(tenants=tenants - {""}, everything="" in tenants), [request for request in waiting if request.command]


def _has_requests(cluster: ClusterContext) -> bool:
    """Plain SQL, since it is asked four times a second and the ORM would be most of an idle controller's work."""
    with db.connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM tenants_passrequest WHERE cluster_id = %s LIMIT 1", [cluster.id])
        return cursor.fetchone() is not None


def _answer(cluster: ClusterContext, request: PassRequest) -> None:
    answer = {"error": "The controller met an unexpected error. See its log.", "code": "internal"}
    try:
        answer = passes.COMMANDS[request.command](cluster, request.argument)
    except Refusal as refusal:
        answer = {"error": str(refusal), "code": refusal.code}
    finally:
        PassRequest.objects.filter(pk=request.pk).update(answer=answer)


# Leading


class Candidate(Thread):
    """Runs the cluster's controller whenever this process can lead."""

    def __init__(self, cluster: ClusterContext) -> None:
        super().__init__(name=f"controller-{cluster.name}", daemon=True)
        self.cluster = cluster
        self.stop = Event()
        self.has_stood = Event()  # for its first election
        self.has_caught_up = Event()  # it has made its first pass, or another process leads

    def run(self) -> None:
        while not self.stop.is_set():
            try:
                with _lead_as_controller(self.cluster) as lead:
                    self.has_stood.set()
                    if lead:
                        _run_controller(self, lead)
            except db.Error as error:
                _warn(self.cluster, f"The controller waits for the database. {error}")
            finally:
                db.connections.close_all()
            self.has_caught_up.set()
            self.stop.wait(ELECTION_SECONDS)


def start(cluster: ClusterContext) -> Candidate:
    """It runs for as long as the process does. It returns after the first election, so a command finds its leader."""
    candidate = Candidate(cluster)
    candidate.start()
    candidate.has_stood.wait(ELECTION_SECONDS)
    return candidate


def _run_controller(candidate: Candidate, lead: Lead) -> None:
    cluster = candidate.cluster
    controller, has_ended = Controller(cluster), Event()
    failures, retry_at = 0, 0.0
    try:
        controller.start(has_ended)
        controller.queue.add(Work(everything=True))
        Thread(
            name=f"check-{cluster.name}", target=_check_each_minute, args=[controller, has_ended], daemon=True
        ).start()
        while not candidate.stop.is_set():
            if controller.meter.is_due:
                _attempt(cluster, controller.meter.count)
            work = controller.queue.take(POLL_SECONDS)
            requested, commands = take_requests(cluster)
            work.add(requested)
            if failures and time.monotonic() >= retry_at:
                work.everything = True
            elif failures and not (work.checked_at or requested.needs_pass):
                work = Work()  # the retry is a full pass

            began = feeds.own_clock()
            if work != Work():
                lead.require()
                failures = 0 if _attempt(cluster, partial(controller.do, work)) else failures + 1
                retry_at = time.monotonic() + FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 6)
                candidate.has_caught_up.set()
            for request in commands:
                lead.require()
                controller.doubt()
                _attempt(cluster, partial(_answer, cluster, request))
            if work.needs_pass or work.checked_at or commands:
                controller.meter.note_pass(began, work.namespaces)
    finally:
        has_ended.set()


def _check_each_minute(controller: Controller, has_ended: Event) -> None:
    """In a thread of its own, since the API server takes a second to answer."""
    interval = CHECK_INTERVAL.total_seconds()
    while not has_ended.wait(interval - time.time() % interval):
        _attempt(controller.cluster, controller.check_for_changes)
        db.connections.close_all()


def _attempt(cluster: ClusterContext, step: Callable[[], list[str] | None]) -> bool:
    """Logs its problems, and returns whether it ran to its end. The controller must outlive any one step."""
    try:
        for problem in step() or []:
            _warn(cluster, problem)
    except Refusal as refusal:
        _warn(cluster, str(refusal))
    except Exception:
        log.exception("The controller of %s has failed in a step", cluster.name)
        db.close_old_connections()
    else:
        return True
    return False


def _warn(cluster: ClusterContext, problem: str) -> None:
    log.warning("%s%s", f"{cluster.name}: " if has_several() else "", problem)


def stand_in(cluster: ClusterContext) -> list[str]:
    """The job that makes a full pass while no controller runs: after a write, and else once a minute."""
    with _lead(cluster) as lead:
        if not lead:
            return []
        requested, _ = take_requests(cluster)  # a command leads by itself
        read_at = MirrorState.load(cluster).cluster_read_at
        is_fresh = read_at is not None and timedelta() <= times.now() - read_at < CHECK_INTERVAL
        return [] if is_fresh and not requested.needs_pass else passes.run(cluster=cluster)
