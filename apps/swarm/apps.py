from importlib import import_module

from django.apps import AppConfig


class SwarmConfig(AppConfig):
    name = "apps.swarm"

    def ready(self) -> None:
        for registering in ("calls", "ending", "tools"):
            import_module(f"{self.name}.{registering}")
