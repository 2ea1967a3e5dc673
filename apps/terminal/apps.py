from importlib import import_module

from django.apps import AppConfig


class TerminalConfig(AppConfig):
    name = "apps.terminal"

    def ready(self) -> None:
        for registering in ("pens", "recordings"):
            import_module(f"{self.name}.{registering}")
