from typing import Any

from gentian_console.management.base import ConsoleCommand
from tenants.cluster import passes


class Command(ConsoleCommand):
    help = "Read the cluster, enforce quotas where the mode allows, and record what has landed."

    def run(self, options: dict[str, Any]) -> None:
        self.finish(passes.reconcile())
