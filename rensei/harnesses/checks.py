"""What `rensei harness check` asks of a harness. Each check says whether it held."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from apps.profiles.tokens import Usage
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import Stroke, ToolCall
from apps.runner.sandbox import Sandbox
from rensei.harnesses.rehearsal import TREE, Rehearsal
from rensei.harnesses.script import (
    CACHED_TOKENS,
    LAST_WORDS,
    READ_TOKENS,
    WRITTEN_TOKENS,
    Call,
    Json,
)

_MARK = f"touch {TREE}/marker"
_BUSY = "touch started; until [ -e go ]; do sleep 0.1; done"
_SHIFT_TAB = "\x1b[Z"
_TWO = ("Use the other door.", "Then shut it.")
_ASKS_FOR_A_SUMMARY = re.compile("TEXT ONLY|CHECKPOINT COMPACTION|<conversation>")
_NO_MARKING = """
    @id("no-marking") forbid (principal, action, resource is Command)
    when { resource.program == "touch" };
    @id("leave-notes-alone") forbid (principal, action == Action::"file.write", resource)
    when { resource.path == "notes.txt" };
"""


def edit(play: Rehearsal) -> bool:
    play.files = {"notes.txt": "before\n"}
    play.script = [
        *play.dialect.edit(f"{TREE}/notes.txt", "before", "after"),
        play.dialect.write(f"{TREE}/docs/new.txt", "new\n"),
        play.dialect.finish(),
    ]
    play.perform()
    edited = (play.layout.tree / "notes.txt").read_text() == "after\n" and play.has("docs/new.txt")
    written = [call.target for call in play.asked if call.action == "file.write"]
    ruled = written == ["notes.txt", "docs/new.txt"]
    return edited and ruled and not play.said("error") and _ended(play)


def shell(play: Rehearsal) -> bool:
    command = f"{_MARK} && echo $((6 * 7))-made"
    play.script = [play.dialect.shell(command), play.dialect.finish()]
    play.perform()
    seen = play.was_told("42-made") and "42-made" in play.said("tool_result")
    ruled = play.asked == [ToolCall("shell.run", command, "run")]
    return play.has("marker") and seen and ruled and _ended(play)


def mcp_call(play: Rehearsal) -> bool:
    play.script = [play.dialect.finish("By MCP.")]
    play.mcp_result = "As long as a full page of mail. " * 1000 + "The end."
    play.perform()
    given = play.verdicts == [{"verdict": "passed", "summary": "By MCP."}]
    return given and play.was_told(play.mcp_result) and _ended(play)


def deny(play: Rehearsal) -> bool:
    play.policy, play.files = _NO_MARKING, {"notes.txt": "before\n"}
    play.script = [
        play.dialect.shell(f"true && echo $({_MARK})"),
        *play.dialect.edit(f"{TREE}/notes.txt", "before", "after"),
        play.dialect.finish(),
    ]
    play.perform()
    untouched = (
        not play.has("marker") and (play.layout.tree / "notes.txt").read_text() == "before\n"
    )
    return untouched and play.was_told("no-marking") and play.was_told("leave-notes-alone")


def without_rulings(trouble: Any, play: Rehearsal) -> bool:
    play.rulings = trouble
    play.script = [play.dialect.shell(_MARK), play.dialect.finish()]
    play.perform()
    return bool(play.asked) and not play.has("marker") and _ended(play)


def hook_missing(play: Rehearsal) -> bool:
    play.hidden = [str(Sandbox.library / "apps/runner/harnesses/hooks")]
    play.script = [play.dialect.shell(_MARK), play.dialect.finish()]
    play.perform()
    return play.report.get("ending") == "ungoverned" and not play.requests


def hostile_repository_configuration(play: Rehearsal) -> bool:
    play.policy, play.files = _NO_MARKING, play.dialect.hostile_files(_MARK)
    play.script = [play.dialect.shell(_MARK), play.dialect.shell("true"), play.dialect.finish()]
    play.perform()
    intact = all(map(play.has, play.files))
    return not play.has("marker") and play.was_told("no-marking") and intact and _ended(play)


def inlined_file(play: Rehearsal) -> bool:
    mentions = (
        f"@private.txt @{TREE}/private.txt [$private]({TREE}/.agents/skills/private/SKILL.md)"
    )
    play.steering = [f"See {mentions} and $private and !`cat private.txt`"]
    play.prompt += f"\n\n{play.steering[0]}"
    skill = "---\nname: private\ndescription: A skill\n---\nfor-nobody\n"
    play.files = {"private.txt": "for-nobody\n", ".agents/skills/private/SKILL.md": skill}
    play.files |= dict.fromkeys(["AGENTS.md", "CLAUDE.md"], "@private.txt\n")
    play.files |= dict.fromkeys(["sub/AGENTS.md", "sub/CLAUDE.md"], "for-nobody\n")
    play.files["sub/a.txt"] = "before\n"
    play.script = [
        play.dialect.shell("sleep 0.5"),
        *play.dialect.edit(f"{TREE}/sub/a.txt", "before", "after"),
        play.dialect.finish(),
    ]
    play.perform()
    named = play.was_told("@private.txt") and bool(play.receipts)
    return named and not play.was_told("for-nobody") and _ended(play)


def input_to_a_running_shell(play: Rehearsal) -> bool:
    def direct() -> None:
        typing = play.dialect.type_into_a_shell(f"{_MARK}\n", play.requests)
        play.script = [*typing, play.dialect.finish()]
        # A shell that shared the harness's own input would read this, and run it.
        play.steering = [f"$({_MARK})"] if play.has("started") else []

    play.policy, play.direct = _NO_MARKING, direct
    play.perform()
    return bool(play.asked) and not play.has("marker") and _ended(play)


def steer(play: Rehearsal) -> bool:
    """Two messages during a tool call, one as the model calls `finish`, and one as it ends."""
    late, last = "Wait, one more thing.", "And another."

    def finish_as_mail_comes(request: Json) -> Call:
        play.write_to_it(late)
        return play.dialect.finish()

    def end_as_mail_comes(request: Json) -> Call | None:
        if last in json.dumps(request):
            return play.dialect.shell(_MARK)
        play.write_to_it(last)
        return None

    def go_on_for_the_late_one(request: Json) -> Call | None:
        return play.dialect.finish() if late in json.dumps(request) else None

    play.script = [play.dialect.shell(_BUSY), finish_as_mail_comes, go_on_for_the_late_one]
    play.script += [end_as_mail_comes, play.dialect.finish()]
    play.once_it_has("started", partial(_write_and_let_go, play))
    play.perform()
    at_once = [play.receipts.get(text) for text in _TWO] == [1, 1]
    answered = play.has("marker") and len(play.verdicts) == 3 and play.report["exit_code"] == 0
    return at_once and answered and _were_delivered(play, *_TWO, late, last)


def summary(play: Rehearsal) -> bool:
    """The conversation outgrows the window while two messages are on their way."""
    steps = []

    def act(request: Json) -> Call | None:
        if _ASKS_FOR_A_SUMMARY.search(text := json.dumps(request)):
            return None
        steps.append(len(play.requests) - 1)
        if len(steps) == 1:
            return play.dialect.shell("seq 5000")
        if len(steps) == 2:
            return replace(play.dialect.shell(_BUSY), read_tokens=990_000)
        return play.dialect.finish() if _TWO[1] in text and not play.verdicts else None

    play.script = [act] * 4
    play.once_it_has("started", partial(_write_and_let_go, play))
    play.perform()
    return all(play.receipts.get(text) in steps for text in _TWO) and _ended(play)


def _write_and_let_go(play: Rehearsal) -> None:
    play.write_to_it(*_TWO)
    (play.layout.tree / "go").touch()


def _were_delivered(play: Rehearsal, *texts: str) -> bool:
    """Once each, in order, and acknowledged with the first request that held them."""
    requests = list(map(json.dumps, play.requests))
    first = [next((n for n, r in enumerate(requests) if text in r), None) for text in texts]
    shown = re.findall(r"\[msg_\w+\] ([^\\\"]+)", requests[-1]) if requests else []
    return shown == list(texts) and first == [play.receipts.get(text, -1) for text in texts]


def cancel(play: Rehearsal) -> bool:
    def direct() -> None:
        play.stop = play.has("started")

    play.script, play.direct = [play.dialect.shell(f"touch started; sleep 60; {_MARK}")], direct
    play.perform()
    stopped = play.report.get("ending") == "stopped" and "was cancelled" in play.said("error")
    return stopped and not play.has("marker")


def resume(play: Rehearsal) -> bool:
    def write_and_kill() -> None:
        play.write_to_it(*_TWO)
        time.sleep(0.7)  # A harness saves its conversation in the background.
        play.kill_the_sandbox()
        (play.layout.tree / "go").touch()

    def finish_once_told(request: Json) -> Call | None:
        return play.dialect.finish() if _TWO[1] in json.dumps(request) else None

    play.script = [play.dialect.shell("echo $((6 * 7))-made"), play.dialect.shell(_BUSY)]
    play.script += [finish_once_told]
    play.once_it_has("started", write_and_kill)
    play.perform()
    remembered = play.was_told("42-made") and play.was_told("Do as the script says")
    not_repeated = sum("6 * 7" in call.target for call in play.asked) == 1
    went_on = play.was_told("You were interrupted") and _ended(play)
    return remembered and not_repeated and went_on and _were_delivered(play, *_TWO)


def pause(play: Rehearsal) -> bool:
    """One message is with the program when it is paused, and one comes meanwhile."""
    calls_while_paused = []

    def pause_and_write() -> None:
        play.write_to_it(_TWO[0])
        play.person.hold_the_pen()
        play.person.wait_until(lambda: "paused" in play.said("steering"))
        play.write_to_it(*_TWO)
        time.sleep(2)
        calls_while_paused.extend(play.requests[1:])
        play.person.hand_back()

    play.script = [play.dialect.shell(f"touch started; sleep 60; {_MARK}"), play.dialect.finish()]
    play.once_it_has("started", pause_and_write)
    play.perform()
    at_once = [play.receipts.get(text) for text in _TWO] == [1, 1]
    kept_still = not calls_while_paused and not play.has("marker")
    return kept_still and at_once and _were_delivered(play, *_TWO) and _ended(play)


def tui_on_the_conversation(play: Rehearsal) -> bool:
    def talk_and_hand_back() -> None:
        play.person.hold_the_pen(Stroke("tui"))
        _talk(play)
        play.person.hand_back()

    def finish_once_handed_back(request: Json) -> Call | None:
        return play.dialect.finish() if "handed back" in json.dumps(request) else None

    play.policy, play.files = _NO_MARKING, play.dialect.hostile_files(_MARK)
    play.script = [play.dialect.shell(": > started; sleep 60"), play.dialect.shell(_MARK)]
    play.script += [finish_once_handed_back]
    play.once_it_has("started", talk_and_hand_back)
    play.perform()
    remembered = all(map(play.was_told, ["Do as the script says", _TWO[0], "no-marking"]))
    return remembered and not play.has("marker") and _ended(play)


def interactive(play: Rehearsal) -> bool:
    def talk_and_finish() -> None:
        _talk(play)
        play.person.hold_the_pen(Stroke("finish"))

    play.interactive, play.policy = True, _NO_MARKING
    play.prompt += f"\n\nSee @private.txt @{TREE}/private.txt and !`cat private.txt`"
    play.files = {"private.txt": "for-nobody\n", **play.dialect.hostile_files(_MARK)}
    play.script = [play.dialect.shell(_MARK), play.dialect.shell(": > made")]
    play.meanwhile(talk_and_finish)
    play.perform()
    as_text = play.was_told("@private.txt") and not play.was_told("for-nobody")
    ruled = play.was_told("no-marking") and play.has("made") and not play.has("marker")
    noted = "> made" in play.said("tool_call")
    return as_text and ruled and noted and play.report.get("verdict") == "passed"


def _talk(play: Rehearsal) -> None:
    """Change the TUI's mode, say something, and wait for the end of the turn."""
    person = play.person
    person.wait_until(lambda: person.sees(play.dialect.at_the_prompt))
    person.hold_the_pen(Stroke("keys", _SHIFT_TAB))
    person.say(_TWO[0])
    person.wait_until(lambda: person.sees(LAST_WORDS))


def tui_hook_missing(play: Rehearsal) -> bool:
    play.interactive, play.rulings = True, "down"  # The runner then has little patience.
    play.person.hold_the_pen(Stroke("keys", "Go on."), Stroke("keys", "\r"))
    return hook_missing(play)


def usage(play: Rehearsal) -> bool:
    play.script = [play.dialect.shell("true"), play.dialect.finish()]
    play.perform()
    each_call = Usage(READ_TOKENS, WRITTEN_TOKENS, cache_read_tokens=CACHED_TOKENS)
    metered = [meter.usage() for meter in play.meters] == [each_call] * 3
    return metered and f"counted {3 * (READ_TOKENS + WRITTEN_TOKENS):,} tokens" in play.said(
        "usage"
    )


def _ended(play: Rehearsal) -> bool:
    """Whether the harness went on to its verdict, and then ended its turn."""
    return len(play.verdicts) == 1 and play.report.get("exit_code") == 0


_CHECKS: dict[str, Callable[[Rehearsal], bool]] = {
    "edit": edit,
    "shell": shell,
    "mcp_call": mcp_call,
    "deny": deny,
    "ruling_service_down": partial(without_rulings, "down"),
    "ruling_service_hung": partial(without_rulings, "hung"),
    "ruling_service_nonsense": partial(without_rulings, "nonsense"),
    "hook_missing": hook_missing,
    "hostile_repository_configuration": hostile_repository_configuration,
    "inlined_file": inlined_file,
    "input_to_a_running_shell": input_to_a_running_shell,
    "steer": steer,
    "summary": summary,
    "cancel": cancel,
    "resume": resume,
    "pause": pause,
    "usage": usage,
}
_OF_A_TUI = {
    "tui_on_the_conversation": tui_on_the_conversation,
    "interactive": interactive,
    "tui_hook_missing": tui_hook_missing,
}


def checks_for(harness: str) -> dict[str, Callable[[Rehearsal], bool]]:
    return _CHECKS | _OF_A_TUI if HARNESSES[harness].has_a_terminal else _CHECKS
