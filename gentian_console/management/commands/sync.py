from typing import Any

from gentian_console.management.base import ConsoleCommand
from tenants.cluster import passes


class Command(ConsoleCommand):
    help = "Read git's head into the database and, in standalone mode, apply it to the cluster."

    def run(self, options: dict[str, Any]) -> None:
        self.finish(passes.sync())
