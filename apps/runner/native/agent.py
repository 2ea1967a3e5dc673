"""The loop: ask the model, do what it asks if the policy allows, and tell it what happened."""

import json
import re
import time

from pydantic import ValidationError
from pydantic_ai.messages import (
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from apps.core.text import clip, one_line, storable
from apps.runner.native.client import ModelClient, ModelUnusable
from apps.runner.native.conversation import Conversation
from apps.runner.native.finish import Finish
from apps.runner.native.repeats import STOP_AT, WARN_AT, WARNING, Repeats
from apps.runner.native.toolbox import definitions_for
from apps.runner.protocol import ActivityKind, how_to_wait
from apps.runner.tools.base import Workbench
from apps.runner.tools.names import with_equivalents
from apps.runner.tools.platform import ToolError
from apps.runner.tools.registry import SHORT_TOOLS, WORK_TREE_TOOLS

MAX_TURNS = 200
"""Not counting those in which it waited for other agents. The session's time bounds those."""
MAX_REMINDERS = 3
MAX_TOOL_RESULT_CHARACTERS = 30_000
_A_WAIT_SECONDS = 2
_ASKS_TO_WAIT = re.compile(r'"wait_seconds":\s*[1-9]')
_AFTER_THE_VERDICT = "Not carried out, since it came after `finish`."
_REMINDER = "Go on by calling a tool. When you are done, call `finish` with your verdict."


def report(kind: ActivityKind, text: str) -> None:
    print(json.dumps({"kind": kind, "text": text}), flush=True)


class _GoingInCircles(Exception):
    pass


class Agent:
    def __init__(self, bench: Workbench, model: ModelClient) -> None:
        brief, platform = bench.brief, bench.platform
        self._bench = bench
        self._model = model
        self._platform = platform
        held = with_equivalents(brief.tools)  # It is shown one name for each, and may use either.
        ours = SHORT_TOOLS | WORK_TREE_TOOLS
        self._tools = {name: ours[name] for name in held if name in ours} | {"finish": Finish}
        self._definitions = definitions_for(bench)
        shown = [(each.description, each.parameters_json_schema) for each in self._definitions]
        self._conversation = Conversation(brief, tool_bytes=len(json.dumps(shown)))
        self._repeats = Repeats()
        self._reminder = UserPromptPart(_REMINDER + how_to_wait(brief))
        self._mail: list[str] = []
        self._finished = self._has_waited = False

    def work(self) -> bool:
        """Returns whether the agent got as far as giving a verdict."""
        try:
            return self._take_turns()
        except ModelUnusable as error:
            report("error", f"The model call failed: {error}")
            return False
        except _GoingInCircles as circles:
            report("error", str(circles))
            Finish(verdict="failed", summary=str(circles)).perform(self._bench)
            return True

    def _take_turns(self) -> bool:
        turns = idle_turns = 0
        while turns < MAX_TURNS:
            response = self._model.ask(self._conversation.messages, self._definitions)
            self._finished = self._has_waited = False
            answers = self._act_on(response)
            self._get_mail(resting=not answers)
            if self._finished and not self._mail:
                return True
            answers += map(UserPromptPart, self._mail)
            self._mail.clear()
            turns += not self._has_waited
            idle_turns = 0 if answers or self._has_waited else idle_turns + 1
            if idle_turns > MAX_REMINDERS:
                report("error", "The model keeps answering without calling a tool.")
                return False
            self._conversation.add(response, answers or [self._reminder])
            if dropped := self._conversation.compact():
                report("output", f"To save room, a recap takes the place of {dropped} turns.\n")
        report("error", f"The agent did not finish within {MAX_TURNS} turns.")
        return False

    def _get_mail(self, *, resting: bool = False) -> None:
        mail, has_rested = self._platform.mail(resting=resting)
        self._mail += mail
        self._has_waited |= has_rested
        if mail:
            self._repeats.start_again()

    def _act_on(self, response: ModelResponse) -> list[ModelRequestPart]:
        answers: list[ModelRequestPart] = []
        for part in response.parts:
            if isinstance(part, ThinkingPart) and part.content:
                report("thought", part.content)
            elif isinstance(part, TextPart) and part.content.strip():
                report("response", part.content)
            elif isinstance(part, ToolCallPart):
                outcome = _AFTER_THE_VERDICT if self._finished else self._call(part)
                answers.append(ToolReturnPart(part.tool_name, outcome, part.tool_call_id))
        return answers

    def _call(self, part: ToolCallPart) -> str:
        arguments = part.args_as_json_str()
        report("tool_call", f"{part.tool_name} {arguments}")
        began = time.monotonic()
        try:
            outcome = self._perform(part.tool_name, arguments)
        except (ToolError, ValidationError, OSError, ValueError) as error:
            outcome = storable(f"Error: {error}")
            report("error", outcome)
        else:
            self._finished = part.tool_name == "finish"
            outcome = storable(outcome)
            report("tool_result", outcome)
        if part.tool_name in self._tools:  # The platform's are paged: mail that is cut is lost.
            outcome = clip(outcome, MAX_TOOL_RESULT_CHARACTERS)
        elif time.monotonic() - began > _A_WAIT_SECONDS:
            self._has_waited = True
            self._repeats.start_again()
            return outcome
        if self._finished or _ASKS_TO_WAIT.search(arguments):
            return outcome
        return self._watched(part.tool_name, arguments, outcome)

    def _watched(self, name: str, arguments: str, outcome: str) -> str:
        if (count := self._repeats.count(name, arguments, outcome)) >= STOP_AT:
            raise _GoingInCircles(
                f"Stopped for repeating itself: it called `{one_line(name, 60)}` {count} times "
                f"with the same result. {one_line(outcome, 300)}"
            )
        return outcome + WARNING.format(count=count) if count >= WARN_AT else outcome

    def _perform(self, name: str, arguments: str) -> str:
        if name == "finish":  # After a verdict, a peer's message is no longer sent.
            self._get_mail()
        if name in self._tools:
            return self._tools[name].model_validate_json(arguments).outcome(self._bench)
        if name not in (known := [definition.name for definition in self._definitions]):
            raise ToolError(f"There is no such tool. You have: {', '.join(known)}.")
        return self._platform.call_tool(name, json.loads(arguments))
