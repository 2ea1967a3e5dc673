from django.apps import AppConfig, apps


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        from apps.core.isolation import isolate
        from apps.core.models import OrgScoped

        for model in apps.get_models():
            if issubclass(model, OrgScoped):
                isolate(model)
