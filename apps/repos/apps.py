from django.apps import AppConfig


class ReposConfig(AppConfig):
    name = "apps.repos"
    verbose_name = "Repositories"

    def ready(self) -> None:
        from apps.repos.contract import forges
        from apps.repos.local import LocalForge
        from apps.repos.models import LOCAL

        forges.register(LOCAL, LocalForge())
