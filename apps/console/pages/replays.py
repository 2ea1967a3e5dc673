from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.console.middleware import also_allowing
from apps.console.pages.sessions import Shown, page_of, session_for
from apps.console.signin import for_members
from apps.core.errors import Unavailable
from apps.orgs.access import Person
from apps.terminal.casts import NoRecording, cast_of, recording_of


@also_allowing("script-src 'self' 'wasm-unsafe-eval'")
@for_members
def replay_page(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
    session = session_for(person, session_id)
    shown: Shown = {"session": session}
    try:
        shown["recording"] = recording_of(session)
        shown["page"] = page_of(session.activity.order_by("number"), request)
    except NoRecording as absence:
        shown["why_not"] = absence.message
    return render(request, "console/replay.html", shown)


@for_members
def cast(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
    try:
        return cast_of(session_for(person, session_id), with_activity="activity" in request.GET)
    except (NoRecording, Unavailable) as problem:
        return HttpResponse(problem.message, "text/plain", problem.status)


urlpatterns = [
    path("sessions/<uuid:session_id>/replay/", replay_page, name="session-replay"),
    path("sessions/<uuid:session_id>/recording.cast", cast, name="session-cast"),
]
