"""A real API server. The client's exceptions become ours here."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import quote

import orjson
from django.conf import settings
from kubernetes import client, config
from urllib3.exceptions import HTTPError, MaxRetryError, SSLError
from urllib3.util import Retry
from yaml import YAMLError

from gentian_console.base import deadlines
from gentian_console.base.cutoffs import Cutoff
from gentian_console.base.documents import Document
from gentian_console.external import urllib3_cutoffs
from gentian_console.external.kube.admission import NEWEST_MINOR
from gentian_console.external.kube.client import (
    FIELD_MANAGER,
    Changes,
    ClusterError,
    ClusterIdentity,
    LostTrack,
    NotServed,
    Outdated,
    Rejected,
)
from gentian_console.external.kube.kinds import NAMESPACE, POD, Kind

log = logging.getLogger(__name__)

PAGE_SIZE = 500
WATCH_SECONDS = 300
CONNECT_SECONDS = 3
CALL_SECONDS = 15  # for the whole of a call, with its retries
RETRY_DEADLINE_SECONDS = 10
REPLAY_SECONDS = 1  # the server sends past changes at once, and never says that it has sent them all
MAX_REPLAYED = 1000  # of one kind. With more, some may not have been sent within that time
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class _Missing(Rejected):
    pass


@dataclass(frozen=True)
class _Request:
    method: str
    path: str
    query: dict[str, str] | None = None
    body: Document | None = None
    content_type: str = "application/json"
    seconds: int | None = None  # in place of CALL_SECONDS
    accept: str = "application/json"


def connect(kubeconfig: str = "", context: str = "") -> "ApiServer":
    """By default, to the cluster that KUBECONFIG names."""
    return _connect(kubeconfig or settings.KUBECONFIG, context)


@cache
def _connect(kubeconfig: str, context: str) -> "ApiServer":
    return ApiServer(kubeconfig, context)


def _load_client(kubeconfig: str, context: str) -> client.ApiClient:
    configuration = client.Configuration()
    try:
        if kubeconfig:
            config.load_kube_config(
                kubeconfig, context or None, client_configuration=configuration, persist_config=False
            )
        elif "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=configuration)
        else:
            raise ClusterError("No cluster is configured. Set KUBECONFIG, or run the console in the cluster.")
    except (config.ConfigException, YAMLError, OSError, TypeError, ValueError) as error:
        log.warning("Cannot load the cluster's credentials: %s", type(error).__name__)
        wanted = f"the context {context}" if context else "a current context"
        source = "KUBECONFIG" if kubeconfig == settings.KUBECONFIG else "GENTIAN_CLUSTERS_FILE"
        raise ClusterError(f"{source} does not name a readable kubeconfig with {wanted}.") from error
    # One retry covers a kept-alive connection that the server has closed.
    configuration.retries = Retry(total=1, connect=0, respect_retry_after_header=False)
    configuration.connection_pool_maxsize = 40  # the controller's watch takes one for each kind
    api = client.ApiClient(configuration)
    urllib3_cutoffs.prepare(api.rest_client.pool_manager)
    return api


class ApiServer:
    def __init__(self, kubeconfig: str, context: str = "") -> None:
        self._kubeconfig, self._context = kubeconfig, context
        self._api = _load_client(kubeconfig, context)

    def identify(self) -> ClusterIdentity:
        request = _Request("GET", _path(NAMESPACE, "kube-system", None))
        with _reaching(request, logging.WARNING) as cutoff:
            response = self._send(request, cutoff)
            uid = _answer("GET", response.status, response.read())["metadata"]["uid"]
        try:
            return ClusterIdentity(uid, parsedate_to_datetime(response.headers.get("Date", "")))
        except ValueError:
            raise ClusterError("The API server's answer has no Date header. Check any proxy in front of it.") from None

    def minor_version(self) -> int:
        version = re.match(r"v1\.([0-9]+)", self._call(_Request("GET", "/version")).get("gitVersion", ""))
        return int(version[1]) if version and version[1] != "0" else NEWEST_MINOR

    def kind_of(self, group: str, plural: str) -> Kind:
        for version in self._versions_of(group):
            served = self._call(_Request("GET", Kind(version, "", "").path().removesuffix("/")))
            for resource in served.get("resources") or []:
                if resource["name"] == plural:
                    return Kind(version, resource["kind"], plural)
        raise ClusterError(f"The cluster does not serve {plural} in the API group {group or 'core'}.")

    def _versions_of(self, group: str) -> tuple[str, ...]:
        """The preferred one first."""
        if not group:
            return ("v1",)
        try:
            served = self._call(_Request("GET", f"/apis/{quote(group, safe='')}"))
        except _Missing:
            raise ClusterError(f"The cluster does not serve the API group {group}.") from None
        return tuple(dict.fromkeys(each["groupVersion"] for each in [served["preferredVersion"], *served["versions"]]))

    def list(
        self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> Iterator[Document]:
        for page in self._pages(kind, namespace, {"labelSelector": labels, "fieldSelector": fields}):
            yield from page.pop("items") or []  # so that it is freed before the next page is parsed

    def _pages(self, kind: Kind, namespace: str | None, selectors: dict[str, str]) -> Iterator[Document]:
        query = {"limit": str(PAGE_SIZE), **selectors}
        while True:
            page = self._page(kind, namespace, query)
            yield page
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def _page(self, kind: Kind, namespace: str | None, query: dict[str, str]) -> Document:
        try:
            return self._call(_Request("GET", kind.path(namespace), query))
        except _Missing:
            raise NotServed(kind) from None

    def watch(
        self, kind: Kind, *, labels: str = "", fields: str = "", heartbeat_seconds: int | None = None
    ) -> Iterator[tuple[str, Document]]:
        # A list first, since a watch can give both the present objects and bookmarks only with a recent etcd.
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        for page in self._pages(kind, None, selectors):
            yield from (("ADDED", raw) for raw in page.pop("items") or [])
        version = page["metadata"]["resourceVersion"]
        yield "BOOKMARK", {"metadata": {"resourceVersion": version}}
        seconds = heartbeat_seconds or WATCH_SECONDS
        while True:
            began = time.monotonic()
            query = {"resourceVersion": version, "allowWatchBookmarks": "true", **selectors}
            for event, raw in self._stream(kind, query, seconds):
                version = raw["metadata"]["resourceVersion"]  # the next connection goes on from here
                yield event, raw
            if time.monotonic() - began < seconds / 2:
                return  # it was cut short, so the caller should pause before it tries again
            yield "BOOKMARK", {"metadata": {"resourceVersion": version}}  # the server has sent all, and ended it

    def _latest_version(self, kind: Kind) -> str:
        return str(self._page(kind, None, {"limit": "1"})["metadata"]["resourceVersion"])

    def changes_since(self, versions: Mapping[Kind, str]) -> dict[Kind, Changes]:
        kind, version = next(iter(versions.items()))
        # A watch from a version that is yet to come would say that nothing has changed.
        if int(self._latest_version(kind)) < int(version):
            raise LostTrack("The cluster has been restored to an earlier state.")
        with ThreadPoolExecutor(len(versions)) as threads:
            return dict(zip(versions, threads.map(self._replay, versions, versions.values()), strict=True))

    def _replay(self, kind: Kind, version: str) -> Changes:
        events = []
        for event, raw in self._stream(kind, {"resourceVersion": version}, REPLAY_SECONDS, _METADATA_ONLY):
            version = raw["metadata"]["resourceVersion"]
            events.append((event, raw["metadata"]))
            if len(events) > MAX_REPLAYED:
                raise LostTrack(f"The cluster has had over {MAX_REPLAYED} changes to {kind.plural}.")
        return Changes(version, events)

    def _stream(
        self, kind: Kind, query: dict[str, str], seconds: int, accept: str = "application/json"
    ) -> Iterator[tuple[str, Document]]:
        query = query | {"watch": "true", "timeoutSeconds": str(seconds)}
        request = _Request("GET", kind.path(), query, seconds=seconds + CALL_SECONDS, accept=accept)
        with _reaching(request, logging.DEBUG) as cutoff:
            response = self._send(request, cutoff)
            if response.status != 200:
                _answer("GET", response.status, response.read())
            with closing(response.response) as lines:
                for event in map(orjson.loads, lines):
                    if event["type"] == "ERROR":  # such as 410, when the server has dropped changes that we missed
                        raise LostTrack(f"The cluster ended the watch: {event['object'].get('message')}")
                    yield event["type"], event["object"]

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Document | None:
        try:
            return self._call(_Request("GET", _path(kind, name, namespace)))
        except _Missing as missing:
            # A missing object is named in the answer. A missing CRD is not, and must not read as "deleted".
            if f'"{name}" not found' in str(missing):
                return None
            raise NotServed(kind) from None

    def create(self, kind: Kind, body: Document) -> Document:
        return self._write("POST", kind.path(body["metadata"].get("namespace")), body)

    def replace(self, kind: Kind, body: Document) -> Document:
        return self._write("PUT", _path_of(kind, body), {**kind.manifest(""), **body})

    def rehearse(self, kind: Kind, body: Document) -> None:
        exists = "resourceVersion" in body["metadata"]
        path = _path_of(kind, body) if exists else kind.path(body["metadata"].get("namespace"))
        query = {"fieldManager": FIELD_MANAGER, "dryRun": "All"}
        with suppress(Outdated):  # someone else has just written it
            self._call(_Request("PUT" if exists else "POST", path, query, {**kind.manifest(""), **body}))

    def apply(self, kind: Kind, body: Document) -> Document:
        return self._write("PATCH", _path_of(kind, body), body, "application/apply-patch+yaml", force="true")

    def patch(
        self, kind: Kind, name: str, patch: Document, namespace: str | None = None, *, status: bool = False
    ) -> Document:
        path = _path(kind, name, namespace) + ("/status" if status else "")
        return self._write("PATCH", path, patch, "application/merge-patch+json")

    def evict(self, name: str, namespace: str, *, uid: str) -> bool:
        options = {"deleteOptions": {"preconditions": {"uid": uid}}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, **options}
        request = _Request("POST", f"{_path(POD, name, namespace)}/eviction", body=eviction)
        with _reaching(request, logging.WARNING) as cutoff:
            response = self._send_authenticated(request, cutoff)  # once, since here a 429 may last for ever
            content = response.read()
        if response.status in (429, 500):  # the latter for a pod with two budgets
            return False
        with suppress(_Missing, Outdated):
            _answer(request.method, response.status, content)
        return True

    def delete(self, kind: Kind, name: str, namespace: str | None = None, *, uid: str, version: str = "") -> None:
        preconditions = {"uid": uid, "resourceVersion": version or None}
        with suppress(_Missing, Outdated):
            self._call(_Request("DELETE", _path(kind, name, namespace), body={"preconditions": preconditions}))

    def _write(
        self, method: str, path: str, body: Document, content_type: str = "application/json", **query: str
    ) -> Document:
        return self._call(_Request(method, path, {"fieldManager": FIELD_MANAGER, **query}, body, content_type))

    def _call(self, request: _Request) -> Document:
        if request.method != "GET" and "dryRun" not in (request.query or {}):
            deadlines.check()
            deadlines.lift()
        with _reaching(request, logging.WARNING) as cutoff:
            response = self._send(request, cutoff)
            return _answer(request.method, response.status, response.read())

    def _send(self, request: _Request, cutoff: Cutoff) -> Any:
        """Asks again while the server says that it is busy, for as long as the deadline allows."""
        deadline = time.monotonic() + min(RETRY_DEADLINE_SECONDS, cutoff.seconds)
        while True:
            response = self._send_authenticated(request, cutoff)
            wait = _seconds_until_retry(request.method, response)
            if wait is None or time.monotonic() + wait > deadline:
                return response
            response.read()  # frees the connection
            time.sleep(wait)

    def _send_authenticated(self, request: _Request, cutoff: Cutoff) -> Any:
        """Tokens, certificates and authorities rotate. When ours stop working, they are read anew."""
        try:
            response = self._send_once(request, cutoff)
        except MaxRetryError as error:
            if not isinstance(error.reason, SSLError):
                raise
        else:
            anonymous = response.status == 403 and b"system:anonymous" in response.read()
            if response.status != 401 and not anonymous:
                return response
            response.read()
        renewed = _load_client(self._kubeconfig, self._context)
        if renewed.configuration.host == self._api.configuration.host:  # `kubectl config use-context` is no rotation
            self._api = renewed
        return self._send_once(request, cutoff)

    def _send_once(self, request: _Request, cutoff: Cutoff) -> Any:
        serialized = self._api.param_serialize(
            request.method,
            request.path,
            query_params=[(key, value) for key, value in (request.query or {}).items() if value],
            header_params={"Accept": request.accept, "Content-Type": request.content_type},
            body=request.body,
            auth_settings=["BearerToken"],
        )
        with urllib3_cutoffs.sending(cutoff):
            return self._api.call_api(*serialized, _request_timeout=(CONNECT_SECONDS, cutoff.seconds))


def _seconds_until_retry(method: str, response: Any) -> int | None:
    """A request that got 429 was not carried out, so even a write may be sent again."""
    asked = response.headers.get("Retry-After", "")
    if response.status == 429 or (response.status >= 500 and method == "GET" and asked):
        return max(int(asked), 1) if asked.isdecimal() else 1
    return None


@contextmanager
def _reaching(request: _Request, level: int) -> Iterator[Cutoff]:
    try:
        with Cutoff(deadlines.at_most(request.seconds or CALL_SECONDS)) as cutoff:
            yield cutoff
    except (HTTPError, client.ApiException, OSError, orjson.JSONDecodeError) as error:
        log.log(level, "%s %s failed: %s", request.method, request.path, error)
        raise ClusterError("The cluster's API server does not answer.") from error


def _answer(method: str, status: int, content: bytes) -> Document:
    try:
        answer: Document = orjson.loads(content)
    except ValueError:
        if status < 300:
            raise ClusterError("What answers at the cluster's address is not an API server.") from None
        answer = {}
    if status < 300:
        return answer
    if status == 401:
        raise ClusterError("The cluster does not accept the console's credentials.")
    # A write gets 500 for a value of the wrong type, or from a broken webhook. That is one object's trouble.
    if status > 500 or status in (410, 429) or (status == 500 and method == "GET"):
        raise ClusterError(f"The cluster's API server cannot answer now (HTTP {status}).")
    error = {404: _Missing, 409: Outdated}.get(status, Rejected)
    raise error(f"The cluster refused: {answer.get('message') or f'HTTP {status}'}")


def _path(kind: Kind, name: str, namespace: str | None) -> str:
    return f"{kind.path(namespace)}/{quote(name, safe='')}"


def _path_of(kind: Kind, body: Document) -> str:
    return _path(kind, body["metadata"]["name"], body["metadata"].get("namespace"))
