"""News of a deployment that has ended, whether a webhook brought it or polling did."""

from datetime import timedelta

from django.utils import timezone

from apps.core.errors import Problem, Unavailable
from apps.integrations import deliveries
from apps.integrations.contract import Hook
from apps.integrations.http import Rejected
from apps.integrations.models import Connection, Delivery, Source
from apps.integrations.readings import Payload
from apps.integrations.vercel import preview, triggers
from apps.integrations.vercel.client import State, VercelClient
from apps.integrations.vercel.hooks import TRIGGERS

_LONGEST_BUILD = timedelta(hours=2)
"""With its time in the queue. Vercel lists deployments by when they began, not when they ended."""
_EVENTS: dict[str, str] = {
    State.READY: "deployment.succeeded",
    State.ERROR: "deployment.error",
    State.CANCELED: "deployment.canceled",
    State.BLOCKED: "deployment.blocked",
}


def hook_of(payload: Payload) -> Hook:
    """An ending has the same key whichever way it came, so it is stored once."""
    event = str(payload.get("type", ""))
    about = _id_of("deployment", payload) if event in _EVENTS.values() else payload.get("id")
    return Hook(f"{event}:{about}", event, payload)


def _id_of(thing: str, payload: Payload) -> str:
    try:
        return str(payload["payload"][thing]["id"])
    except (LookupError, TypeError):
        return ""


def handle(delivery: Delivery) -> str:
    deployment_id = _id_of("deployment", delivery.payload)
    if delivery.event not in _EVENTS.values() or not deployment_id:
        return ""
    bound = delivery.connection.sources.filter(bindings__isnull=False)
    if (project := bound.filter(key=_id_of("project", delivery.payload)).first()) is None:
        return "Its project is bound to no environment."
    deployment = VercelClient(delivery.connection).deployment(deployment_id)
    woke = "It answers a preview gate. " if preview.wake(deployment.commit) else ""
    if (signal := TRIGGERS.get(delivery.event)) is None:
        return f"{woke}No run: the deployment neither failed nor succeeded."
    try:
        delivery.run = triggers.run_for(project, deployment, signal)
    except Unavailable:
        raise
    except Problem as problem:
        return f"{woke}No run. {problem.message}"
    return f"{woke}It started the run of ticket #{delivery.run.ticket.number}."


def poll(connection: Connection) -> None:
    for project in connection.sources.filter(bindings__isnull=False).distinct():
        began, problem = timezone.now(), ""
        try:
            _store_endings(project)
        except Rejected as refusal:
            problem = f"{refusal.message} Check that the project is still in the token's team."
        Source.objects.filter(id=project.id).update(polled_at=began, problem=problem)


def _store_endings(project: Source) -> None:
    since = max(project.created_at, (project.polled_at or project.created_at) - _LONGEST_BUILD)
    client = VercelClient(project.connection)
    found = list(client.deployments(project.key, since=int(since.timestamp() * 1000)))
    for deployment in reversed(found):
        if event := _EVENTS.get(deployment.state):
            about = {"deployment": {"id": deployment.id}, "project": {"id": project.key}}
            deliveries.store(project.connection, hook_of({"type": event, "payload": about}))
