from django.apps import AppConfig


class TicketsConfig(AppConfig):
    name = "apps.tickets"

    def ready(self) -> None:
        from apps.tickets.builtin import BuiltInTracker
        from apps.tickets.contract import trackers
        from apps.tickets.models import BUILT_IN

        trackers.register(BUILT_IN, BuiltInTracker())
