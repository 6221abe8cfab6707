from typing import Any

from gentian_console.management.base import ConsoleCommand
from tenants.cluster import passes


class Command(ConsoleCommand):
    help = "Take this slot's sample of every tenant."

    def run(self, options: dict[str, Any]) -> None:
        self.stdout.write(f"Sampled {passes.sample()} tenants.")
