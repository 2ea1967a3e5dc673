from importlib import import_module

from django.apps import AppConfig


class WorkflowsConfig(AppConfig):
    name = "apps.workflows"

    def ready(self) -> None:
        verbs = [f"verbs.{name}" for name in ("agent", "check", "merge", "pull", "ticket")]
        for registering in ("engine", "control", "resumption", *verbs):
            import_module(f"{self.name}.{registering}")
