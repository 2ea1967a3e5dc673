from importlib import import_module

from django.apps import AppConfig


class ConsoleConfig(AppConfig):
    name = "apps.console"

    def ready(self) -> None:
        import_module(f"{self.name}.push.sending")
        import_module(f"{self.name}.push.asks")
