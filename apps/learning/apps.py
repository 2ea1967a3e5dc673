from importlib import import_module

from django.apps import AppConfig


class LearningConfig(AppConfig):
    name = "apps.learning"

    def ready(self) -> None:
        for registering in ("news", "tools"):
            import_module(f"{self.name}.{registering}")
