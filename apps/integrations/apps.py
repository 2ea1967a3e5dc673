from importlib import import_module

from django.apps import AppConfig

from apps.integrations.readings import SERVICE_NAMES


class IntegrationsConfig(AppConfig):
    name = "apps.integrations"

    def ready(self) -> None:
        for name in SERVICE_NAMES:
            import_module(f"{self.name}.{name}.service")
