"""The loop and its real tools, with no stack: the model and the platform are played here."""

import json
from itertools import pairwise

import pytest
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart

from apps.runner.native.agent import Agent
from apps.runner.protocol import Brief
from apps.runner.tools.base import Workbench
from apps.runner.tools.notes import Notes

CONTEXT_TOKENS = 20_000
FINISH = [("finish", {"verdict": "passed", "summary": "Done."})]
MAIL = f"[msg_{'a' * 32}] Use tabs."


class Played:
    """Each turn of the script is a list of calls. Mail comes after the turn of its number."""

    def __init__(self, script, mail=None):
        self.script, self.post = iter([*script, FINISH]), mail or {}
        self.requests, self.verdict = [], None

    def ask(self, messages, tools):
        self.requests.append(list(messages))
        calls = [ToolCallPart(name, json.dumps(given)) for name, given in next(self.script)]
        return ModelResponse(parts=calls)

    def require(self, call):
        pass

    def tools(self):
        names = ("submit_plan", "a2a_inbox")
        return [{"name": name, "description": "", "inputSchema": {}} for name in names]

    def mail(self, *, resting=False):
        return self.post.pop(len(self.requests), []), False

    def call_tool(self, name, arguments):
        if name == "finish":
            self.verdict = arguments
        return arguments.get("says") or "m" * arguments.get("size", 1)

    def texts(self, number=-1):
        parts = (part for message in self.requests[number] for part in message.parts)
        return [getattr(part, "content", None) or part.args for part in parts]


@pytest.fixture
def play(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(60):
        (tmp_path / f"{number}.txt").write_text(f"Line of file {number}.\n" * 120)
    tools = ["read", "write", "submit_plan", "a2a_inbox"]
    brief = Brief(
        instructions="Work.", prompt="Fix it.", tools=tools, context_tokens=CONTEXT_TOKENS
    )

    def play(script, mail=None):
        played = Played(script, mail)
        assert Agent(Workbench(played, brief, Notes(tmp_path / "notes")), played).work()
        return played

    return play


def read(number):
    return "read", {"path": f"{number}.txt"}


def test_a_long_conversation_is_compacted_seldom_and_keeps_what_matters(play):
    plan = ("submit_plan", {"steps": ["The plan " * 40 + "ends here."]})

    pulled = f"msg_{'b' * 32} {'The review ' * 30}ends there."
    first = [plan, ("a2a_inbox", {"says": pulled})]

    played = play([first, *([read(number)] for number in range(60))], mail={2: [MAIL]})

    sizes = [len("".join(played.texts(number))) for number in range(len(played.requests))]
    assert max(sizes) < 3 * CONTEXT_TOKENS < 60 * 120 * 20
    breaks = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(played.requests))
    assert 2 <= breaks <= 6
    instructions, task, recap, *_, latest = played.texts()
    assert (instructions, task) == ("Work.", "Fix it.")
    assert ("ends here." in recap, MAIL in recap, "Line of file 59" in latest) == (True,) * 3
    assert pulled in recap
    for request in played.requests:
        parts = [part for message in request for part in message.parts]
        calls, results = (
            [part.tool_call_id for part in parts if isinstance(part, kind)]
            for kind in (ToolCallPart, ToolReturnPart)
        )
        assert calls == results


def test_a_turn_too_large_to_fit_loses_file_text_and_none_of_its_mail(play):
    turn = [*map(read, range(60)), ("a2a_inbox", {"size": 5000})]

    played = play([[read(0)], turn], mail={2: [MAIL * 100]})

    assert len("".join(played.texts())) < 3 * CONTEXT_TOKENS
    assert played.texts()[-2:] == ["m" * 5000, MAIL * 100]


def test_an_agent_that_goes_in_a_circle_is_warned_and_then_stopped(play):
    played = play([[read(0)], [read(1)]] * 20)

    assert "3 times with the same result" in "".join(played.texts())
    assert (played.verdict["verdict"], len(played.requests)) == ("failed", 12)
    assert played.verdict["summary"].startswith("Stopped for repeating itself")


def test_waits_are_not_repeats_and_nor_is_a_call_made_again_after_something_new(play):
    edits = ([("write", {"path": "new.txt", "content": str(n)}), read(0)] for n in range(8))

    played = play([*[[("a2a_inbox", {"wait_seconds": 600})]] * 10, *edits])

    assert played.verdict["verdict"] == "passed"
    assert "with the same result" not in "".join(played.texts())
