"""Making a connection, checking that it still works, and removing it."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Invalid, Problem, Refusal, Unavailable
from apps.core.locks import lock
from apps.core.tenancy import require_org_id
from apps.core.text import one_line
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.integrations import addresses
from apps.integrations.contract import Service, services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.http import Broken, Rejected, mark_broken
from apps.integrations.models import Connection
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.services import MAX_SECRET_BYTES
from apps.workflows.models import Run

WEBHOOK_SECRET = "webhook_secret"
_CHECK_EVERY = timedelta(hours=6)
_CHECK_BROKEN_EVERY = timedelta(minutes=5)
_MANY_LINES = "private_key"
_ADVICE_FOR_A_KEPT_ONE = re.compile(r" (We keep trying|Run `rensei connect .*` to replace it)\.$")


@dataclass(frozen=True)
class Connected:
    connection: Connection
    webhook_secret: str = ""
    """Only if it was made just now. It is never shown again."""


@records_refusals
def connect(
    *, actor: Person, service: str, name: str = "", url: str = "", credentials: Mapping[str, str]
) -> Connected:
    """Make a connection, or change the one of that name. A credential that fails is not kept."""
    require_org_admin(actor, "connect a service")
    kind, name = services[service], name or service
    given = _tidied(kind, credentials)
    stored = Connection.objects.filter(org_id=require_org_id(), name=name).first()
    connection = stored or Connection(service=service, name=name)
    if connection.service != service:
        raise Invalid("name_taken", f"{name} connects to {connection.service}. Choose a --name.")
    url = addresses.settled(kind, url, kept=connection.url, actor=actor)
    with lock(f"credentials:{connection.id}"):
        before = Connection.objects.filter(id=connection.id).values().first()
        if stored:
            connection.refresh_from_db()
        kept = connection.url, connection.credentials
        made = _fill_in(connection, kind, url=url, given=given)
        is_changed = kept != (connection.url, connection.credentials)
        with unit():
            save_configuration(connection, actor=actor)
        try:
            if not kind.install_url(connection):
                check_connection(connection)
        except Exception as error:
            if is_changed:
                _put_back(connection, before, actor)
            if not isinstance(error, Problem):
                raise
            message = _why_not_kept(error, url) if is_changed else error.message
            raise Invalid(error.code, message) from None
    return Connected(connection, made)


def _why_not_kept(problem: Problem, url: str) -> str:
    cause = _ADVICE_FOR_A_KEPT_ONE.sub("", problem.message).rstrip(".")
    may_be_elsewhere = isinstance(problem, Rejected) or problem.code == "service_unavailable"
    advice = f" Check that {url} is right." if may_be_elsewhere and url not in cause else ""
    return f"{cause}.{advice} Nothing was changed, so connect again once that is put right."


def require_installed(connection: Connection) -> None:
    if connection.status == "not_installed":
        command = f"rensei connect {connection.service} --name {connection.name}"
        raise Invalid("not_installed", f"{connection} is not installed yet. Run `{command}`.")


def _tidied(service: Service, credentials: Mapping[str, str]) -> dict[str, str]:
    known = {field.name for field in service.fields} | {WEBHOOK_SECRET}
    if unknown := sorted(credentials.keys() - known):
        raise Invalid(
            "invalid",
            f"{service.title} has no {one_line(unknown[0], 40)}. Give: {', '.join(sorted(known))}.",
        )
    parts = {name: _tidied_part(name, value) for name, value in credentials.items()}
    return {name: value for name, value in parts.items() if value}


def _tidied_part(name: str, value: str) -> str:
    """Without what an editor or a clipboard puts around it. A webhook's secret can be any line."""
    if len(value) > MAX_SECRET_BYTES:
        raise Invalid("invalid", f"The {name} is over 64 KiB. Give only its value.")
    lines = (line.strip() for line in value.removeprefix("\ufeff").splitlines())
    value = "\n".join(filter(None, lines))
    if name != WEBHOOK_SECRET and (in_quotes := re.fullmatch(r"(?s)([\"'])(.*)\1", value)):
        value = in_quotes[2]
    if not (value.replace("\n", "").isprintable() and (value.isascii() or name == WEBHOOK_SECRET)):
        raise Invalid("invalid", f"The {name} holds characters that none has. Copy it again.")
    if name != _MANY_LINES and ("\n" in value or (" " in value and name != WEBHOOK_SECRET)):
        raise Invalid("invalid", f"The {name} has a space or a second line. Give only its value.")
    return value


def _fill_in(connection: Connection, service: Service, *, url: str, given: dict[str, str]) -> str:
    """Returns the webhook's secret, if one had to be made."""
    kept = connection.credentials
    parts = {name: value for name, value in given.items() if name != WEBHOOK_SECRET}
    is_replaced = parts and (connection.problem or not parts.items() <= kept.items())
    # Tokens that came from the old credential go with it, and none follows a change of address.
    if is_replaced or url != connection.url:
        kept = {name: value for name, value in kept.items() if name.startswith(WEBHOOK_SECRET)}
    needs_one = WEBHOOK_SECRET not in kept | given and not service.makes_own_secret
    made = secrets.token_hex(32) if needs_one else ""
    connection.url = url
    connection.seal(kept | given | ({WEBHOOK_SECRET: made} if made else {}))
    if service.install_url(connection):
        connection.checked_at, connection.problem = None, ""
    return made


@unit_of_work
def _put_back(connection: Connection, before: Mapping[str, Any] | None, actor: Person) -> None:
    if before is None:
        delete_configuration(connection, actor=actor)
    else:
        save_configuration(
            Connection.from_db(None, list(before), list(before.values())), actor=actor
        )


def check_connection(connection: Connection) -> Connection:
    """Ask the service whom the credential acts as and what it may do. If it works, say so."""
    connection.is_on_trial = True
    service = services[connection.service]
    try:
        found = service.inspect(connection)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unavailable(
            f"{connection.url} does not answer as {service.title} does. Check the address."
        ) from None
    except Unavailable as problem:
        if isinstance(problem, Broken):
            mark_broken(connection, problem.message)
        raise
    finally:
        connection.is_on_trial = False
    with unit():
        if Connection.objects.filter(id=connection.id).exclude(problem="").exists():
            audit.append(connection, "connection.recovered", id=connection.id)
        connection.account_id, connection.account_handle = found.account.id, found.account.handle
        connection.workspace, connection.warnings = one_line(found.workspace), list(found.warnings)
        connection.problem, connection.checked_at = "", timezone.now()
        connection.save(update_fields=_CHECKED_FIELDS)
        events.publish(ConnectionHasWork(connection.id))
    return connection


_CHECKED_FIELDS = ["account_id", "account_handle", "workspace", "warnings", "problem", "checked_at"]


def check_if_due(connection: Connection) -> None:
    """A scope may have been taken away, or given back."""
    every = _CHECK_BROKEN_EVERY if connection.problem else _CHECK_EVERY
    due = Connection.objects.filter(id=connection.id, checked_at__lt=timezone.now() - every)
    if due.update(checked_at=timezone.now()):
        with suppress(Problem):
            check_connection(connection)


@unit_of_work
def poll_now(connection: Connection, *, actor: Person) -> None:
    require_org_admin(actor, "poll a service")
    Connection.objects.filter(id=connection.id).update(poll_due_at=timezone.now())
    events.publish(ConnectionHasWork(connection.id))


@unit_of_work
def disconnect(connection: Connection, *, actor: Person) -> None:
    """Forget the credential, the bindings and the delivery log. Runs and tickets stay."""
    require_org_admin(actor, "remove a connection")
    uses_it = Q(repository__remote__connection=connection) | Q(ticket__issue__connection=connection)
    if Run.objects.filter(uses_it, ended_at=None).exists():
        raise Refusal("in_use", f"Runs are under way on {connection}. Cancel them first.")
    delete_configuration(connection, actor=actor)
