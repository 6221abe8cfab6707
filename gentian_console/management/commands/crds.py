from importlib.resources import files
from typing import Any

from django.core.management.base import BaseCommand


class Command(BaseCommand):
    help = "Print the CRDs, for `kubectl create -f -`."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(files("gentian_console.kube").joinpath("crds.yaml").read_text())
