from importlib import import_module

from django.apps import AppConfig

from apps.integrations.readings import SERVICE_NAMES


class IntegrationsConfig(AppConfig):
    name = "apps.integrations"

    def ready(self) -> None:
        from apps.integrations.contract import services
        from apps.integrations.hosted_forge import HostedForge
        from apps.integrations.hosted_tracker import HostedTracker
        from apps.repos.contract import forges
        from apps.tickets.contract import trackers

        for registering in ("rounds", *(f"{name}.service" for name in SERVICE_NAMES)):
            import_module(f"{self.name}.{registering}")
        for name in services:
            if services[name].tracker:
                trackers.register(name, HostedTracker())
            if services[name].forge:
                forges.register(name, HostedForge())
