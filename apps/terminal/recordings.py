"""What is recorded of a session's terminal, and for how long. Redis has no part in it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from typing import cast
from uuid import UUID

from django.db.models import F, QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid, Unavailable
from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.core.threads import in_thread
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import save_configuration
from apps.runner.protocol import MAX_RECORDING_BYTES, Job, Recorded, RecordingPart
from apps.sessions.jobs import amendments
from apps.sessions.models import Session
from apps.sessions.services import hold
from apps.terminal import storage
from apps.terminal.models import Recording, RecordingPolicy, Records

_STORING_SECONDS = 8
_DELETIONS_A_ROUND = 500
# Threads of their own, so that storage that hangs keeps no ruling waiting.
_writers = ThreadPoolExecutor(8, "recordings")


def recording_policies_for(person: Person) -> QuerySet[RecordingPolicy]:
    """Any member may know what is recorded of them."""
    return RecordingPolicy.objects.all()


@unit_of_work
def save_recording_policy(policy: RecordingPolicy, *, actor: Person) -> RecordingPolicy:
    require_org_admin(actor, "set the recording policy")
    return save_configuration(policy, actor=actor)


def _expiry_of(recording: Recording) -> datetime:
    return timezone.now() + timedelta(days=recording.retention_days)


def _begin(session: Session, job: Job) -> Job:
    policy = RecordingPolicy.objects.first() or RecordingPolicy()
    recording = Recording(
        session=session, records=policy.records, retention_days=policy.retention_days
    )
    if policy.records != Records.OFF:
        recording.expires_at = _expiry_of(recording)
    recording.save()
    return replace(job, records=cast(Recorded, policy.records))


amendments.register("recording", _begin)


async def accept_part(session_id: UUID, part: RecordingPart) -> bool:
    """Says whether the part is stored. If not, the runner keeps it and tries later."""
    recording, content = await in_thread(_admitted, session_id, part)
    if part.number > recording.parts:
        writing = _writers.submit(storage.write_part, recording, part.number, content)
        try:
            await asyncio.wait_for(asyncio.wrap_future(writing), _STORING_SECONDS)
        except (Unavailable, TimeoutError):
            return False
        await in_thread(_count, recording, part, len(content))
    return True


def _admitted(session_id: UUID, part: RecordingPart) -> tuple[Recording, bytes]:
    recording = Recording.objects.filter(session=session_id).exclude(records=Records.OFF).first()
    if recording is None:
        raise Invalid("not_recorded", "This session is not recorded.")
    if recording.records != Records.OUTPUT_AND_INPUT and any(m[1] == "i" for m in part.moments):
        raise Invalid("not_recorded", "This session's input is not recorded.")
    if not all(0 <= seconds < float("inf") for seconds, _, _ in part.moments):
        raise Invalid("invalid", "A moment's time is in seconds since the start.")
    if part.number > recording.parts + 1:
        raise Invalid("out_of_order", f"Send part {recording.parts + 1} first.")
    content = storage.as_lines(part.moments)
    if part.number > recording.parts and recording.size + len(content) > MAX_RECORDING_BYTES:
        raise Invalid("too_large", f"A recording holds {MAX_RECORDING_BYTES // 2**20} MiB at most.")
    return recording, content


@unit_of_work
def _count(recording: Recording, part: RecordingPart, size: int) -> None:
    hold(recording.session_id)
    Recording.objects.filter(id=recording.id, parts=part.number - 1).update(
        parts=part.number,
        size=F("size") + size,
        ending=part.ending,
        expires_at=_expiry_of(recording),
    )


def delete_expired_recordings() -> None:
    """The files go first, so that a crash or an outage leaves the rest to the next round."""
    with across_orgs("delete expired recordings"):
        expired = Recording.objects.filter(deleted_at=None, expires_at__lte=timezone.now())
        of_the_ended = expired.filter(session__ended_at__isnull=False).order_by("expires_at")
        due = list(of_the_ended[:_DELETIONS_A_ROUND])
    for recording in due:
        with tenant(recording.org_id), lock("expired recordings", wait=False) as is_alone:
            if not is_alone:
                return
            try:
                storage.delete_parts(recording)
            except Unavailable:
                return
            _note_deletion(recording)


@unit_of_work
def _note_deletion(recording: Recording) -> None:
    if Recording.objects.filter(id=recording.id, deleted_at=None).update(deleted_at=timezone.now()):
        audit.append(
            SYSTEM,
            "recording.deleted",
            session=recording.session_id,
            parts=recording.parts,
            retention_days=recording.retention_days,
        )
