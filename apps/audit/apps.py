from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "apps.audit"

    def ready(self) -> None:
        from apps.audit.services import append_refusal
        from apps.core.unit import refusal_listeners

        refusal_listeners.append(append_refusal)
