"""A credential that its provider is limiting rests, for everyone who holds it, until the reset."""

from datetime import datetime, timedelta

from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration
from apps.profiles.arms import ModelAccess
from apps.profiles.credentials import fingerprint
from apps.profiles.faults import Complaint
from apps.profiles.models import Pause
from apps.profiles.resets import seconds_to_reset
from apps.profiles.selectors import key_for

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=31)
_GUESS_FOR_A_RATE, _GUESS_FOR_A_QUOTA = timedelta(seconds=30), timedelta(minutes=15)
_LONGEST_GUESS = timedelta(hours=1)


def in_force() -> dict[str, Pause]:
    """By credential. Two orgs that hold one key share its quota, and so its pause."""
    with across_orgs("look up which credentials are paused"):
        pauses = Pause.objects.filter(until__gt=timezone.now()).order_by("until")
        return {pause.credential: pause for pause in pauses}


def pause_on(access: ModelAccess) -> Pause | None:
    return in_force().get(fingerprint(access, key_for(access) or ""))


@unit_of_work
def pause_credential(access: ModelAccess, complaint: Complaint, *, key: str) -> None:
    credential, now = fingerprint(access, key), timezone.now()
    lock_until_commit(f"pause:{credential}")
    last = Pause.objects.filter(credential=credential).order_by("until").last()
    if (seconds := seconds_to_reset(complaint, now)) is not None:
        stated = timedelta(seconds=min(max(seconds, 0), _LONGEST.total_seconds()))
        until = now + max(stated, _SHORTEST)
    else:
        until = _guess(complaint, last, now)
    if last and last.until > now and last.until + _SHORTEST >= until:
        return  # The calls that were under way all hear of the same limit.
    pause = Pause.objects.create(
        credential=credential,
        provider=access.provider,
        secret_name=access.secret_name,
        said=complaint.said(key=key),
        created_at=now,
        until=until,
    )
    audit.append(
        SYSTEM, "pause.created", id=pause.id, provider=pause.provider, until=until.isoformat()
    )


def _guess(complaint: Complaint, last: Pause | None, now: datetime) -> datetime:
    """With no reset given, twice as long each time that the limit is still there afterwards."""
    if last and last.until > now:
        return last.until
    usual = _GUESS_FOR_A_QUOTA if complaint.is_out_of_quota else _GUESS_FOR_A_RATE
    if last is None or now - last.until > usual:
        return now + usual
    return now + min(max(usual, 2 * (last.until - last.created_at)), _LONGEST_GUESS)


@unit_of_work
def lift_pause(pause: Pause, *, actor: Person) -> None:
    """For when the quota has been raised, and its reset need not be waited for."""
    require_org_admin(actor, "lift a pause")
    same = Pause.objects.filter(org_id=pause.org_id, credential=pause.credential)
    for each in same.filter(until__gte=min(pause.until, timezone.now())):
        delete_configuration(each, actor=actor)
