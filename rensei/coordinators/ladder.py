"""How mail reaches Claude Code when it has not asked.

Each rung only says that there is mail, and an agent's words arrive as the result of `a2a_inbox`.
Claude Code may drop what a channel or a monitor says, and tells neither. What a hook says, it
gives the model as a system message.
"""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from apps.core.errors import Unavailable
from apps.runner.protocol import LONGEST_WAIT_SECONDS, MESSAGE_ID
from rensei.coordinators.door import Door, Json

_OUR_TOOLS = "mcp__plugin_rensei_rensei__"
_READ_IT = "Read it with `a2a_inbox`."
_MOST_RECEIPTS = 1000
_TIME_TO_PULL_SECONDS, _RETRY_SECONDS = 1, 5


async def notices(door: Door) -> AsyncIterator[str]:
    """One line whenever mail has come that no tool has returned. It outlasts a restart."""
    after = 0
    while True:
        try:
            if not (await door.mail(after=after, wait_seconds=LONGEST_WAIT_SECONDS))["unread"]:
                continue
            await asyncio.sleep(_TIME_TO_PULL_SECONDS)  # The model may be in `a2a_inbox` already.
            unread = (await door.mail(after=after))["unread"]
        except Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
            continue
        after = unread[-1]["number"] if unread else after
        if news := [message for message in unread if not message["pulled"]]:
            yield _notice_of(news)


def _notice_of(messages: list[Json]) -> str:
    senders = ", ".join(dict.fromkeys(message["sender"] for message in messages))
    return f"Rensei has mail for you from {senders}. {_READ_IT}"


async def monitor(door: Door) -> None:
    async for notice in notices(door):
        print(notice, flush=True)


async def stop_hook(door: Door) -> None:
    """Acknowledge what the transcript holds, and keep the turn going while there is more.

    With no person to wake it later, the session is held for as long as a child is at work.
    """
    event = json.load(sys.stdin)
    entries = list(_entries_in(Path(event["transcript_path"])))
    if not any(map(_calls_our_tool, entries)):
        return
    told = [json.dumps(entry.get("message")) for entry in entries if entry.get("type") == "user"]
    shown = list(dict.fromkeys(MESSAGE_ID.findall("".join(told))))[-_MOST_RECEIPTS:]
    if event.get("stop_hook_active") and _READ_IT in "".join(told[-1:]):
        await door.mail(shown=shown)
        return  # The model was told just now, and cannot or will not read. The mail stays.
    is_headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    seconds = LONGEST_WAIT_SECONDS if is_headless else 0
    mailbox = await door.mail(shown=shown, wait_seconds=seconds, only_for_children=True)
    if mailbox["unread"]:
        _keep_going(_notice_of(mailbox["unread"]))
    elif is_headless and mailbox["children_at_work"]:
        _keep_going("A child of yours is still at work. Wait for it with `a2a_inbox`.")


def _entries_in(transcript: Path) -> Iterator[Json]:
    with suppress(FileNotFoundError), transcript.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # The last line may be half-written.
                yield json.loads(line)


def _calls_our_tool(entry: Json) -> bool:
    match entry:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            return any(block.get("name", "").startswith(_OUR_TOOLS) for block in blocks)
    return False


def _keep_going(reason: str) -> None:
    print(json.dumps({"decision": "block", "reason": reason}))
