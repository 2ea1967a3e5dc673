"""What an outside agent has said of its task so far, and the verdict that this comes to."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, get_args

from a2a.helpers import get_data_parts
from a2a.types import Artifact, Message, Part, Role, StreamResponse, Task, TaskState, TaskStatus

from apps.core.text import one_line
from apps.runner.protocol import Report, Verdict, as_json_text
from apps.runner.stage import Stage

_ENDED = (
    TaskState.TASK_STATE_COMPLETED,
    TaskState.TASK_STATE_FAILED,
    TaskState.TASK_STATE_REJECTED,
    TaskState.TASK_STATE_CANCELED,
)
_OBSTACLES = {
    TaskState.TASK_STATE_REJECTED: "rejected the task",
    TaskState.TASK_STATE_CANCELED: "cancelled the task itself",
    TaskState.TASK_STATE_INPUT_REQUIRED: "needs more input",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs a person to authorise it",
}
_OBJECTION = re.compile(r'"verdict"\s*:\s*"(failed|blocked)"')
"""A model often wraps its JSON in prose or a fence. That can fail a task, and never passes one."""


class Progress:
    def __init__(self, stage: Stage) -> None:
        self.task_id = self.context_id = ""
        self._stage = stage
        self._status = TaskStatus()
        self._artifacts: dict[str, Artifact] = {}
        self._heard: set[str] = set()
        self._last_words = Message()

    @property
    def is_open(self) -> bool:
        """Whether there is a task that could be cancelled."""
        return bool(self.task_id) and self._status.state not in _ENDED

    @property
    def is_settled(self) -> bool:
        return self._status.state in (*_ENDED, *_OBSTACLES)

    def take(self, event: StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "task":
                self.take_task(event.task)
            case "status_update":
                update = event.status_update
                self.task_id, self.context_id = update.task_id, update.context_id
                self._take_status(update.status)
            case "artifact_update":
                self._take_artifact(event.artifact_update.artifact, event.artifact_update.append)
            case "message" if self.task_id:
                self.hear(event.message)
            case "message":  # It answered at once, and made no task.
                done = TaskState.TASK_STATE_COMPLETED
                self._take_status(TaskStatus(state=done, message=event.message))

    def take_task(self, task: Task) -> None:
        self.task_id, self.context_id = task.id, task.context_id
        for message in task.history:
            if message.role == Role.ROLE_AGENT:
                self.hear(message)
        self._take_status(task.status)
        self._heard = {_key_of(message) for message in (*task.history, task.status.message)}
        if task.artifacts:
            self._artifacts = {artifact.artifact_id: artifact for artifact in task.artifacts}

    def hear(self, message: Message) -> None:
        if message.parts and (key := _key_of(message)) not in self._heard:
            self._heard.add(key)
            self._last_words = message
            self._stage.spool.add("response", _text_of(message.parts))

    def _take_status(self, status: TaskStatus) -> None:
        self._status = status
        self.hear(status.message)

    def _take_artifact(self, artifact: Artifact, append: bool) -> None:
        if not (append and (earlier := self._artifacts.get(artifact.artifact_id))):
            self._artifacts[artifact.artifact_id] = artifact
            return
        for part in artifact.parts:
            if earlier.parts and earlier.parts[-1].text and part.HasField("text"):
                earlier.parts[-1].text += part.text
            else:
                earlier.parts.append(part)

    def record_artifacts(self) -> None:
        """Only once they are whole, so that a secret cannot slip through in two pieces."""
        for artifact in self._artifacts.values():
            self._stage.spool.add("response", _text_of(artifact.parts))

    def report(self) -> Report:
        parts = [part for artifact in self._artifacts.values() for part in artifact.parts]
        parts = [*self._status.message.parts, *parts] or list(self._last_words.parts)
        said, state = self._stage.redact(_text_of(parts)), self._status.state
        if obstacle := _OBSTACLES.get(state):
            note = f"The outside agent {obstacle}. {one_line(said)}".strip()
            return Report("blocked", note=note, output=said)
        if state == TaskState.TASK_STATE_FAILED:
            summary = f"The outside agent's task failed. {said}".strip()
            return Report("exited", verdict="failed", summary=summary)
        return _verdict_in(parts, said)


def ended_without(message_id: str, task: Task) -> bool:
    """A server can queue a message behind the work that ends its task, and never read it."""
    read = [message.message_id for message in task.history]
    return task.status.state in _ENDED and bool(read) and message_id not in read


def _key_of(message: Message) -> str:
    return f"{message.message_id}:{hash(_text_of(message.parts))}"


def _text_of(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_shown, parts))


def _shown(part: Part) -> str:
    if part.HasField("text"):
        return part.text
    if part.HasField("data"):
        return json.dumps(get_data_parts([part])[0], ensure_ascii=False)
    return f"[A file, which was not kept: {part.filename or part.url or part.media_type}]"


def _claim_in(part: Part) -> dict[str, Any] | None:
    """An agent that can only write text may give its verdict as a text part that is all JSON."""
    with suppress(ValueError, RecursionError):
        claim = json.loads(_shown(part))
        if isinstance(claim, dict) and "verdict" in claim:
            return claim
    return None


def _verdict_in(parts: list[Part], said: str) -> Report:
    """Of several verdicts, one that does not pass wins."""
    claims = list(filter(None, map(_claim_in, parts)))
    claims = claims or [{"verdict": word} for word in _OBJECTION.findall(said)]
    if not claims:
        return Report("exited", verdict="passed", summary=said)
    claim = min(claims, key=lambda each: each["verdict"] == "passed")
    if claim["verdict"] not in get_args(Verdict):
        note = "The outside agent's verdict is not `passed`, `failed` or `blocked`."
        return Report("blocked", note=note, output=said)
    rest = _text_of(part for part in parts if not _claim_in(part))
    summary = f"{claim.get('summary') or ''}\n\n{rest}".strip()
    data = as_json_text(claim.get("data"))
    return Report("exited", verdict=claim["verdict"], summary=summary, data=data)
