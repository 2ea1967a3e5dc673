"""Who is at the other end of a socket. It outlasts any request, so this is asked often."""

from contextlib import suppress
from uuid import UUID

from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest

from apps.core.errors import NotFound
from apps.core.tenancy import tenant
from apps.orgs.access import Person
from apps.orgs.models import User
from apps.orgs.proofs import Proof
from apps.orgs.selectors import memberships_of
from apps.terminal.standing import Standing, standing_of


def visitor_at(session_id: UUID, *, cookie: str) -> tuple[Person, Standing]:
    request = HttpRequest()
    request.session = SessionStore(cookie)
    user = auth.get_user(request)
    members = memberships_of(user) if isinstance(user, User) else []
    for member in filter(Proof.of(request.session).admits, members):
        with tenant(member.org_id), suppress(NotFound):
            return Person.of(member), standing_of(Person.of(member), session_id)
    raise NotFound("session")
