from importlib import import_module
from pkgutil import iter_modules

from django.apps import AppConfig


class WorkflowsConfig(AppConfig):
    name = "apps.workflows"

    def ready(self) -> None:
        for package in ("nodes", "verbs"):
            for module in iter_modules([f"{self.path}/{package}"]):
                import_module(f"{self.name}.{package}.{module.name}")
        for subscriber in ("engine", "outcomes", "resumption", "signals", "triggers.tasks"):
            import_module(f"{self.name}.{subscriber}")
