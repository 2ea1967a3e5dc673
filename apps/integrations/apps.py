from importlib import import_module

from django.apps import AppConfig

from apps.integrations.readings import SERVICE_NAMES


class IntegrationsConfig(AppConfig):
    name = "apps.integrations"

    def import_models(self) -> None:
        """A table is isolated only if it is known before any app is ready."""
        super().import_models()
        for name in ("email", "slack", "vercel"):
            import_module(f"{self.name}.{name}.models")

    def ready(self) -> None:
        from apps.integrations.contract import services
        from apps.integrations.hosted_forge import HostedForge
        from apps.integrations.hosted_tracker import HostedTracker
        from apps.repos.contract import forges
        from apps.tickets.contract import trackers

        each_service = (f"{name}.service" for name in SERVICE_NAMES)
        for registering in ("rounds", "email.invitations", "email.mailing", *each_service):
            import_module(f"{self.name}.{registering}")
        for name in services:
            if services[name].tracker:
                trackers.register(name, HostedTracker())
            if services[name].forge:
                forges.register(name, HostedForge())
