from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        from apps.core.isolation import isolate
        from apps.core.models import OrgScoped

        for model in self.apps.get_models():
            if issubclass(model, OrgScoped):
                isolate(model)
