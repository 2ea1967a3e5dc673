"""Our messages in Block Kit. Text goes into `rich_text` elements, in which Slack parses nothing."""

import html
from enum import StrEnum
from typing import Any

from apps.core.text import clip, one_line
from apps.integrations.messages import Message

Block = dict[str, Any]

NOTE = "note"
MAX_TEXT_CHARACTERS = 3000
_ROOM_FOR_TEXT = MAX_TEXT_CHARACTERS - 100  # `clip` adds a line of its own.


class Button(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    RETRY = "retry"
    CANCEL = "cancel"


def notification(text: str) -> str:
    """For a message's `text`, which is markup."""
    return html.escape(one_line(text, 500), quote=False)


def saying(message: Message, *, block_id: str) -> Block:
    parts = [_part("section", [_text(message.text)])]
    if message.quoted:
        parts.append(_part("preformatted", [_text(message.quoted)]))
    if links := [{"type": "link", "text": label, "url": url} for label, url in message.links]:
        spaced = [each for link in links for each in (_text(" · "), link)]
        parts.append(_part("section", spaced[1:]))
    return {"type": "rich_text", "block_id": block_id, "elements": parts}


def signoff_form(gate_id: str, commit: str) -> list[Block]:
    value = f"{gate_id} {commit}"
    return _form(
        "A note. To request changes, say what must change",
        _button(Button.APPROVE, f"Approve {commit[:8]}", value, style="primary"),
        _button(Button.REJECT, "Request changes", value),
        _cancel(value),
    )


def approval_form(gate_id: str, name: str) -> list[Block]:
    return _form(
        "A note. To reject it, say why",
        _button(Button.APPROVE, f"Approve {name}", gate_id, style="primary"),
        _button(Button.REJECT, f"Reject {name}", gate_id),
        _cancel(gate_id),
    )


def escalation_form(gate_id: str) -> list[Block]:
    retry = _button(Button.RETRY, "Retry", gate_id, style="primary")
    return _form("Your answer or guidance", retry, _cancel(gate_id))


def _form(label: str, *buttons: Block) -> list[Block]:
    """The field is in the message. A modal would have to be opened within three seconds."""
    field = {
        "type": "plain_text_input",
        "action_id": NOTE,
        "multiline": True,
        "max_length": MAX_TEXT_CHARACTERS,
    }
    note = {"block_id": NOTE, "label": _plain(label), "element": field, "optional": True}
    return [{"type": "input", **note}, {"type": "actions", "elements": list(buttons)}]


def _cancel(value: str) -> Block:
    confirm = {
        "title": _plain("Cancel the run?"),
        "text": _plain("Its sessions are stopped. Its branch stays."),
        "confirm": _plain("Cancel the run"),
        "deny": _plain("Keep it"),
    }
    return _button(Button.CANCEL, "Cancel the run", value, style="danger", confirm=confirm)


def _button(button: Button, label: str, value: str, **looks: Any) -> Block:
    return {"type": "button", "action_id": button, "text": _plain(label), "value": value, **looks}


def _part(kind: str, elements: list[Block]) -> Block:
    return {"type": f"rich_text_{kind}", "elements": elements}


def _text(text: str) -> Block:
    return {"type": "text", "text": clip(text, _ROOM_FOR_TEXT)}


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": text}
