from django.apps import AppConfig


class OrgsConfig(AppConfig):
    name = "apps.orgs"
    verbose_name = "Organisations"

    def ready(self) -> None:
        from allauth.mfa.models import Authenticator

        from apps.core import sealed
        from apps.orgs.proofs import AUTHENTICATORS

        sealed.register(Authenticator, "data", bound_to=AUTHENTICATORS)
