from typing import Any

from gentian_console.management.base import ConsoleCommand
from tenants.history import samples


class Command(ConsoleCommand):
    help = "Delete the samples that are past their retention."

    def run(self, options: dict[str, Any]) -> None:
        self.stdout.write(f"Pruned {samples.prune()} samples.")
