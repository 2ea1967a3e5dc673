from importlib import import_module

from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "apps.sessions"
    label = "agent_sessions"
    verbose_name = "Sessions"

    def ready(self) -> None:
        for registering in ("launching", "leases", "tools"):
            import_module(f"{self.name}.{registering}")
