"""A recording as asciicast v2, or why there is none."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from apps.core.errors import Problem
from apps.runner.protocol import RECORDED_SIZE
from apps.sessions.models import Session
from apps.terminal import storage
from apps.terminal.models import Recording, Records

MEDIA_TYPE = "application/x-asciicast"


class NoRecording(Problem):
    status = 404

    def __init__(self, why: str) -> None:
        super().__init__("no_recording", why)


def recording_of(session: Session) -> Recording:
    """One that can be played."""
    recording = Recording.objects.filter(session=session).first()
    if not session.started_at:
        raise NoRecording("The session has not started, so nothing is recorded.")
    if recording is None:
        raise NoRecording("The session began before this installation kept recordings.")
    if recording.records == Records.OFF:
        raise NoRecording("The org's recording policy was off when the session started.")
    if session.ended_at and recording.expires_at and recording.expires_at <= timezone.now():
        days = "1 day" if recording.retention_days == 1 else f"{recording.retention_days} days"
        raise NoRecording(f"The recording was kept for {days}, and has expired.")
    if not recording.parts and not session.ended_at:
        raise NoRecording("Nothing is stored yet. Watch the session live, or come back soon.")
    if not recording.parts:
        raise NoRecording("The session showed nothing, or none of it could be stored.")
    return recording


def cast_of(session: Session, *, with_activity: bool = False) -> HttpResponse:
    """`with_activity` keeps the events that time each activity, which only our player knows."""
    moments = storage.read_moments(recording_of(session))
    assert session.started_at is not None
    header = {
        "version": 2,
        "width": RECORDED_SIZE.columns,
        "height": RECORDED_SIZE.rows,
        "timestamp": int(session.started_at.timestamp()),
        "title": str(session),
        "env": {"TERM": "xterm-256color"},
    }
    events = (moment for moment in moments if with_activity or moment[1] != "a")
    disposition = content_disposition_header(as_attachment=True, filename=f"{session.id}.cast")
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return HttpResponse(storage.as_lines([header, *events]), MEDIA_TYPE, headers=headers)
