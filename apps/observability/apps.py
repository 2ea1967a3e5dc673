import sys
from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class ObservabilityConfig(AppConfig):
    name = "apps.observability"

    def ready(self) -> None:
        """What is off is not imported, and so has no watchers."""
        for module, is_on in {
            "journal": settings.RENSEI_LOG_FORMAT == "json",
            "counting": settings.RENSEI_METRICS_TOKEN,
            "spans": settings.RENSEI_TRACES,
        }.items():
            if is_on:
                import_module(f"{self.name}.{module}")


def _import_redis_alone() -> None:
    """redis-py would load OpenTelemetry's whole SDK, only to learn whether it is installed."""
    if "opentelemetry.sdk" not in sys.modules:
        sys.modules["opentelemetry.sdk"] = None  # type: ignore[assignment]
        try:
            import_module("redis")
        finally:
            del sys.modules["opentelemetry.sdk"]


_import_redis_alone()  # Here, since every app's configuration loads before any app's models.
