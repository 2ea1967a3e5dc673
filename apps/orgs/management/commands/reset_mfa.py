from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.core.actors import System
from apps.orgs.accounts import reset_mfa
from apps.orgs.models import User


class Command(BaseCommand):
    help = "Remove a user's authenticator and recovery codes, when no operator can sign in to."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> str:
        if (user := User.objects.filter(username=username).first()) is None:
            raise CommandError(f"There is no user called {username}. Check the spelling.")
        was_reset = reset_mfa(user, actor=System("host"))
        return f"{username} has no authenticator{' now' if was_reset else ''}."
