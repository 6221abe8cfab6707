"""A real API server. The client's exceptions become ours here."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import quote

from django.conf import settings
from kubernetes import client, config
from urllib3.exceptions import HTTPError
from urllib3.util import Retry
from yaml import YAMLError

from gentian_console.documents import Document
from gentian_console.kube.cluster import FIELD_MANAGER, ClusterError, NotServed, Outdated, Rejected
from gentian_console.kube.kinds import Kind

log = logging.getLogger(__name__)

PAGE_SIZE = 500
WATCH_SECONDS = 300
TIMEOUT = (3, 15)  # seconds to connect, and to wait for data


class _Missing(Rejected):
    pass


def connect() -> "ApiServer":
    return _connect(settings.KUBECONFIG)


@cache
def _connect(kubeconfig: str) -> "ApiServer":
    configuration = client.Configuration()
    try:
        if kubeconfig:
            config.load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)
        elif "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(client_configuration=configuration)
        else:
            raise ClusterError("No cluster is configured. Set KUBECONFIG, or run the console in the cluster.")
    except (config.ConfigException, YAMLError, OSError, TypeError, ValueError) as error:
        log.warning("Cannot load the cluster's credentials: %s", type(error).__name__)
        raise ClusterError("KUBECONFIG does not name a readable kubeconfig with a current context.") from error
    # One retry covers a kept-alive connection that the server has closed.
    configuration.retries = Retry(total=1, connect=0, respect_retry_after_header=False)
    configuration.connection_pool_maxsize = 16
    return ApiServer(client.ApiClient(configuration))


class ApiServer:
    def __init__(self, api: client.ApiClient) -> None:
        self._api = api

    def list(
        self, kind: Kind, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> Iterator[Document]:
        query = {"limit": str(PAGE_SIZE), "labelSelector": labels, "fieldSelector": fields}
        while True:
            try:
                page = self._call("GET", kind.path(namespace), query)
            except _Missing:
                raise NotServed(kind) from None
            yield from page["items"] or []
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def watch(self, kind: Kind, fields: str = "") -> Iterator[tuple[str, Document]]:
        # From whatever the server has cached. Asking for its latest state can time out while nothing is written.
        query = {"watch": "true", "resourceVersion": "0", "timeoutSeconds": str(WATCH_SECONDS), "fieldSelector": fields}
        with _reaching("WATCH", kind.path(), logging.DEBUG):
            response = self._send("GET", kind.path(), query, timeout=(TIMEOUT[0], WATCH_SECONDS + TIMEOUT[1]))
            if response.status != 200:
                _answer("GET", response.status, response.read())
            with closing(response.response) as lines:
                for event in map(json.loads, lines):
                    if event["type"] == "ERROR":  # such as 410, when the server has dropped changes that we missed
                        raise ClusterError(f"The cluster ended the watch: {event['object'].get('message')}")
                    yield event["type"], event["object"]

    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Document | None:
        try:
            return self._call("GET", _path(kind, name, namespace))
        except _Missing as missing:
            # A missing object is named in the answer. A missing CRD is not, and must not read as "deleted".
            if f'"{name}" not found' in str(missing):
                return None
            raise NotServed(kind) from None

    def create(self, kind: Kind, body: Document) -> Document:
        return self._write("POST", kind.path(body["metadata"].get("namespace")), body)

    def replace(self, kind: Kind, body: Document) -> Document:
        return self._write("PUT", _path_of(kind, body), {**kind.manifest(""), **body})

    def apply(self, kind: Kind, body: Document) -> Document:
        return self._write("PATCH", _path_of(kind, body), body, "application/apply-patch+yaml", force="true")

    def patch(
        self, kind: Kind, name: str, patch: Document, namespace: str | None = None, *, status: bool = False
    ) -> Document:
        path = _path(kind, name, namespace) + ("/status" if status else "")
        return self._write("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, kind: Kind, name: str, namespace: str | None = None, *, uid: str) -> None:
        with suppress(_Missing, Outdated):
            self._call("DELETE", _path(kind, name, namespace), body={"preconditions": {"uid": uid}})

    def _write(
        self, method: str, path: str, body: Document, content_type: str = "application/json", **query: str
    ) -> Document:
        return self._call(method, path, {"fieldManager": FIELD_MANAGER, **query}, body, content_type)

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Document | None = None,
        content_type: str = "application/json",
    ) -> Document:
        with _reaching(method, path, logging.WARNING):
            response = self._send(method, path, query, body, content_type)
            return _answer(method, response.status, response.read())

    def _send(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None,
        body: Document | None = None,
        content_type: str = "application/json",
        timeout: tuple[int, int] = TIMEOUT,
    ) -> Any:
        request = self._api.param_serialize(
            method,
            path,
            query_params=[(key, value) for key, value in (query or {}).items() if value],
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        return self._api.call_api(*request, _request_timeout=timeout)


@contextmanager
def _reaching(method: str, path: str, level: int) -> Iterator[None]:
    try:
        yield
    except (HTTPError, client.ApiException, OSError, json.JSONDecodeError) as error:
        log.log(level, "%s %s failed: %s", method, path, error)
        raise ClusterError("The cluster's API server does not answer.") from error


def _answer(method: str, status: int, content: bytes) -> Document:
    try:
        answer: Document = json.loads(content)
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
