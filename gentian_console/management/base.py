from abc import ABC, abstractmethod
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import OperationalError

from gentian_console import checks, database
from gentian_console.errors import Refusal


class ConsoleCommand(BaseCommand, ABC):
    """Gets the database ready, and reports a refusal as one line."""

    requires_system_checks = [checks.TAG]
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color", "--skip-checks"),
    }

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            self.prepare(options)
            self.run(options)
        except Refusal as refusal:
            raise CommandError(refusal) from refusal
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def prepare(self, options: dict[str, Any]) -> None:
        try:
            database.migrate()
        except OSError as error:
            raise CommandError(f"GENTIAN_DATA_DIR: cannot use {settings.GENTIAN_DATA_DIR}: {error}") from error

    @abstractmethod
    def run(self, options: dict[str, Any]) -> None: ...

    def finish(self, problems: list[str]) -> None:
        """One tenant's trouble is reported, and does not fail the pass that served the others."""
        for problem in problems:
            self.stderr.write(problem)


def port(text: str) -> int:
    if not 0 < int(text) < 65536:
        raise ValueError(text)
    return int(text)
