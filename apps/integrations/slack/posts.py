"""One message in each bound channel for each step that needs a person, kept true to the run."""

import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.text import digest
from apps.core.unit import unit
from apps.integrations.events import ConnectionHasWork
from apps.integrations.http import Rejected
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection, Source
from apps.integrations.notices import pause_of, request_of, steps_that_need_a_person, titled
from apps.integrations.slack import blocks
from apps.integrations.slack.client import SlackClient
from apps.integrations.slack.models import SlackPost
from apps.workflows.events import RunChanged
from apps.workflows.models import Gate, Status, Step

_CLOCK_SKEW = timedelta(minutes=5)
_DECISIONS = {
    Gate.Decision.APPROVED: "Approved",
    Gate.Decision.REJECTED: "Changes were requested",
    Gate.Decision.RETRIED: "Sent on",
    Gate.Decision.CANCELLED: "Cancelled",
    Gate.Decision.TIMEOUT: "Timed out",
}
_ANSWERED = Q(step__ended_at__isnull=False) | Q(step__gate__decided_at__isnull=False)


@events.on(RunChanged)
def _note_what_is_due(event: RunChanged) -> None:
    channels = Source.objects.filter(connection__service="slack")
    posts = SlackPost.objects.filter(step__run=event.run_id, is_final=False)
    with unit():
        for channel in channels.filter(bindings__environment__runs=event.run_id):
            _plan(channel, steps_that_need_a_person().filter(run=event.run_id))
        posts.update(due_at=timezone.now())
        for connection_id in set(posts.values_list("channel__connection", flat=True)):
            events.publish(ConnectionHasWork(connection_id))


def catch_up(connection: Connection) -> None:
    """It runs in the connection's round, so no two workers post at once."""
    for channel in connection.sources.all():  # One may be newly bound, with runs that wait.
        environments = channel.bindings.values("environment")
        _plan(channel, steps_that_need_a_person().filter(run__environment__in=environments))
    unfinished = SlackPost.objects.filter(channel__connection=connection, is_final=False)
    due = unfinished.filter(Q(due_at__lte=timezone.now()) | _ANSWERED).order_by("created_at")
    for post in due.select_related("channel__connection", "step__run", "step__gate"):
        gate = getattr(post.step, "gate", None)
        if post.step.ended_at or (gate and gate.decided_at):
            _close(post, gate)
        else:
            _keep_asking(post, gate)


def _plan(channel: Source, steps: QuerySet[Step]) -> None:
    planned = SlackPost.objects.filter(channel=channel, step=OuterRef("id"))
    posts = [SlackPost(channel=channel, step=step) for step in steps.exclude(Exists(planned))]
    SlackPost.objects.bulk_create(posts, ignore_conflicts=True)


def _keep_asking(post: SlackPost, gate: Gate | None) -> None:
    again, problem = None, ""
    try:
        _ask(post, gate)
    except Rejected as refusal:
        if not post.ts:  # A message that someone has deleted is not posted again.
            again = timezone.now() + timedelta(seconds=settings.RENSEI_POLL_SECONDS)
            problem = f"{refusal.message} Invite the app to the channel, or bind another one."
    post.save(update_fields=["ts", "shown"])
    # Unless the run has changed again meanwhile.
    SlackPost.objects.filter(id=post.id, due_at=post.due_at).update(due_at=again)
    Source.objects.filter(id=post.channel_id).update(problem=problem)


def _ask(post: SlackPost, gate: Gate | None) -> None:
    if step := steps_that_need_a_person().filter(id=post.step_id).first():
        message, form = request_of(step), _form(step, gate)
    elif post.step.run.status == Status.PAUSED and _find(post):
        message, form = pause_of(post.step.run), []
    else:
        return
    content = _content(titled(message, post.step.run), block_id=str(post.id), form=form)
    shown = digest(json.dumps(content))
    if not _find(post):
        _send(post, content)
    elif shown != post.shown:
        _update(post, content)
    post.shown = shown


def _close(post: SlackPost, gate: Gate | None) -> None:
    # The message or its channel may be gone. Buttons that stay behind decide nothing.
    with suppress(Rejected):
        if _find(post):
            _update(post, _content(_outcome(post.step, gate), block_id="outcome", form=[]))
    post.is_final = True
    post.save(update_fields=["ts", "is_final"])


def _form(step: Step, gate: Gate | None) -> list[blocks.Block]:
    if gate is None:
        return []
    if step.kind == "signoff":
        return blocks.signoff_form(str(gate.id), gate.head_sha)
    if step.kind == "approval":
        return blocks.approval_form(str(gate.id), step.node.rpartition("/")[2])
    return blocks.escalation_form(str(gate.id))


def _outcome(step: Step, gate: Gate | None) -> Message:
    text, words = "The run no longer waits for this.", [step.run.title]
    if gate and step.kind == "approval":
        words.append(f"{step.node}: {gate.question}")
    if gate and (verb := _verb_for(step, gate)):
        at = f" at {gate.head_sha[:8]}" if step.kind == "signoff" else ""
        by = f" by {gate.decided_by.user.username}" if gate.decided_by else ""
        if gate.decision == Gate.Decision.APPROVED and gate.quorum > 1:
            by = f" by {', '.join(gate.approvers)}"
        text, words = f"{verb}{at}{by}.", [*words, gate.note]
    return Message(Tone.RESULT, text, "\n\n".join(words), (("Run", step.run.url),))


def _verb_for(step: Step, gate: Gate) -> str | None:
    if step.kind == "approval" and gate.decision == Gate.Decision.REJECTED:
        return "Rejected"
    return _DECISIONS.get(Gate.Decision(gate.decision))


def _content(message: Message, *, block_id: str, form: list[blocks.Block]) -> dict[str, Any]:
    return {
        "text": blocks.notification(message.text),
        "blocks": [blocks.saying(message, block_id=block_id), *form],
        "parse": "none",
    }


def _find(post: SlackPost) -> bool:
    """Whether the message is in the channel. After a lost reply, only its history can say."""
    if post.was_tried and not post.ts:
        connection = post.channel.connection
        history = SlackClient(connection).each(
            "messages",
            "/conversations.history",
            channel=post.channel.key,
            oldest=f"{(post.created_at - _CLOCK_SKEW).timestamp():.6f}",
        )
        ours = (each for each in history if each.get("user") == connection.account_id)
        post.ts = next((each["ts"] for each in ours if str(post.id) in _block_ids(each)), "")
    return bool(post.ts)


def _block_ids(message: dict[str, Any]) -> list[str]:
    return [block.get("block_id") for block in message.get("blocks", [])]


def _send(post: SlackPost, content: dict[str, Any]) -> None:
    post.was_tried = True
    post.save(update_fields=["was_tried"])
    quiet = {"unfurl_links": False, "unfurl_media": False}
    post.ts = _call(post, "/chat.postMessage", **content, **quiet)["ts"]


def _update(post: SlackPost, content: dict[str, Any]) -> None:
    _call(post, "/chat.update", ts=post.ts, **content)


def _call(post: SlackPost, path: str, **body: Any) -> Any:
    return SlackClient(post.channel.connection).send("POST", path, channel=post.channel.key, **body)
