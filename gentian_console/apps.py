from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "gentian_console"

    def ready(self) -> None:
        from gentian_console import celery, checks  # noqa: F401 - importing registers them
