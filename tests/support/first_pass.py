"""What the first pass over the standing cast leaves behind. It runs once, and later tests get a copy of the result."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import time_machine
from django.apps import apps
from django.conf import settings
from django.db import transaction

from gentian_console import times
from gentian_console.clusters.models import Cluster
from gentian_console.demo import standin
from tenants.cluster import passes

_OWN_TO_EACH_TEST = ("GENTIAN_DATA_DIR", "GENTIAN_REPO")


@dataclass
class _Result:
    at: datetime  # the clock stood still, so a copy need only replace this moment with its own
    folder: Path
    rows: dict


class FirstPasses:
    def __init__(self, tmp_path_factory):
        self.tmp_path_factory = tmp_path_factory
        self.results = {}  # by all that the pass reads

    def run(self, remote):
        is_untouched = not any(settings.GENTIAN_DATA_DIR.iterdir()) and str(remote.path) == settings.GENTIAN_REPO
        if not (is_untouched and settings.CLUSTER_BACKEND.endswith("StandIn")) or settings.FURTHER_CLUSTERS:
            assert passes.run() == []
            return
        names = [name for name in dir(settings) if name.startswith(("GENTIAN_", "RENDER_", "CONTAINER_"))]
        key = repr([remote.head(), *(getattr(settings, name) for name in names if name not in _OWN_TO_EACH_TEST)])
        if key in self.results:
            _restore(self.results[key])
        else:
            self.results[key] = _record(self.tmp_path_factory.mktemp("first-pass"))


def _record(folder):
    now = times.now()
    with time_machine.travel(now, tick=False):
        assert passes.run() == []
    shutil.copytree(settings.GENTIAN_DATA_DIR, folder, dirs_exist_ok=True)
    models = [model for app in ("clusters", "plans", "tenants") for model in apps.get_app_config(app).get_models()]
    return _Result(now, folder, {model: list(model.objects.values(*_columns(model))) for model in models})


def _columns(model):
    return [field.attname for field in model._meta.concrete_fields if not field.generated]


@transaction.atomic
def _restore(result):
    now = times.now()
    shutil.copytree(result.folder, settings.GENTIAN_DATA_DIR, dirs_exist_ok=True)
    with closing(sqlite3.connect(settings.GENTIAN_DATA_DIR / standin.FILE)) as cluster, cluster:
        cluster.execute("UPDATE object SET body = replace(body, ?, ?)", [times.rfc3339(at) for at in (result.at, now)])
    for model, rows in result.rows.items():
        copies = [model(**{name: _moved(name, value, result.at, now) for name, value in row.items()}) for row in rows]
        if model is Cluster:  # its row is there already
            copies[0].save()
        else:
            model.objects.bulk_create(copies)


def _moved(column, value, then, now):
    return now if value == then and column != "committed_at" else value
