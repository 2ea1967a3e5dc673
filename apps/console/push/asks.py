"""A push for each call that waits for a person. A repeat replaces it, so no record is kept."""

import json
import logging
from dataclasses import dataclass
from uuid import UUID

from apps.console.models import PushSubscription
from apps.console.push.endpoints import Gone
from apps.console.push.subscriptions import live_endpoint_of
from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.text import one_line
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.sessions.events import AskChanged
from apps.sessions.selectors import asks_waiting_for, open_asks

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AskPushIsDue(events.Event):
    ask_id: UUID
    subscription_id: UUID


@events.on(AskChanged)
@unit()
def _plan(event: AskChanged) -> None:
    if open_asks().filter(id=event.ask_id).exists():
        for subscription_id in PushSubscription.objects.values_list("id", flat=True):
            events.publish(AskPushIsDue(event.ask_id, subscription_id))


@events.on(AskPushIsDue)
def _deliver(event: AskPushIsDue) -> None:
    subscription = PushSubscription.objects.filter(id=event.subscription_id).first()
    if not (subscription and (endpoint := live_endpoint_of(subscription))):
        return
    theirs = asks_waiting_for(Person.of(subscription.member))
    if (ask := theirs.filter(id=event.ask_id).first()) is None:
        return
    message = {
        "title": f"Allow {ask.action}?",
        "body": one_line(f"{ask.project.name} · {ask.target}"),
        "path": ask.get_absolute_url(),
    }
    try:
        endpoint.send(json.dumps(message, ensure_ascii=False).encode())
    except Gone:
        subscription.delete()
    except Unavailable:
        raise  # The outbox tries again, for as long as the call waits.
    except Problem as problem:
        logger.warning("No push about ask %s: %s", ask.id, problem.message)
