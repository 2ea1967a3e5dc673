from importlib import import_module

from django.apps import AppConfig


class CollabConfig(AppConfig):
    name = "apps.collab"

    def ready(self) -> None:
        for registering in (
            "calls",
            "leaving",
            "phase_checks",
            "tools.claims",
            "tools.forum",
            "tools.oracle",
            "tools.phases",
            "tools.pods",
        ):
            import_module(f"{self.name}.{registering}")
