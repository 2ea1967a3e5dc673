"""The loop: ask the model, do what it asks if the policy allows, and tell it what happened."""

import json
import time

from pydantic import ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from apps.core.text import clip, storable
from apps.runner.native.client import ModelClient, ModelUnusable
from apps.runner.native.finish import Finish
from apps.runner.protocol import ActivityKind, how_to_wait
from apps.runner.tools.base import Workbench
from apps.runner.tools.platform import ToolError
from apps.runner.tools.registry import tools_named

MAX_TURNS = 200
"""Not counting those in which it waited for other agents. The session's time bounds those."""
MAX_REMINDERS = 3
MAX_TOOL_RESULT_CHARACTERS = 30_000
_A_WAIT_SECONDS = 2
_AFTER_THE_VERDICT = "Not carried out, since it came after `finish`."
_REMINDER = "Go on by calling a tool. When you are done, call `finish` with your verdict."


def report(kind: ActivityKind, text: str) -> None:
    print(json.dumps({"kind": kind, "text": text}), flush=True)


class Agent:
    def __init__(self, bench: Workbench, model: ModelClient) -> None:
        brief, platform = bench.brief, bench.platform
        self._bench = bench
        self._model = model
        self._platform = platform
        self._tools = tools_named(brief.tools) | {"finish": Finish}
        self._definitions = [
            ToolDefinition(
                name=name, description=tool.description(), parameters_json_schema=tool.parameters()
            )
            for name, tool in self._tools.items()
        ]
        self._definitions += [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["inputSchema"],
            )
            for tool in (platform.tools() if set(brief.tools) - self._tools.keys() else [])
            if tool["name"] not in self._tools
        ]
        opening = [SystemPromptPart(brief.instructions), UserPromptPart(brief.prompt)]
        self._messages: list[ModelMessage] = [ModelRequest(parts=opening)]  # type: ignore[arg-type]
        self._reminder = UserPromptPart(_REMINDER + how_to_wait(brief))
        self._mail: list[str] = []
        self._finished = self._has_waited = False

    def work(self) -> bool:
        """Returns whether the agent got as far as giving a verdict."""
        turns = idle_turns = 0
        while turns < MAX_TURNS:
            try:
                response = self._model.ask(self._messages, self._definitions)
            except ModelUnusable as error:
                report("error", f"The model call failed: {error}")
                return False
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
            self._messages += [response, ModelRequest(parts=answers or [self._reminder])]
        report("error", f"The agent did not finish within {MAX_TURNS} turns.")
        return False

    def _get_mail(self, *, resting: bool = False) -> None:
        mail, has_rested = self._platform.mail(resting=resting)
        self._mail += mail
        self._has_waited |= has_rested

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
        try:
            outcome = self._perform(part.tool_name, arguments)
        except (ToolError, ValidationError, OSError, ValueError) as error:
            outcome = storable(f"Error: {error}")
            report("error", outcome)
        else:
            self._finished = part.tool_name == "finish"
            outcome = storable(outcome)
            report("tool_result", outcome)
        is_paged = part.tool_name not in self._tools  # Mail that is cut short would count as read.
        return outcome if is_paged else clip(outcome, MAX_TOOL_RESULT_CHARACTERS)

    def _perform(self, name: str, arguments: str) -> str:
        if name == "finish":  # After a verdict, a peer's message is no longer sent.
            self._get_mail()
        if name in self._tools:
            return self._tools[name].model_validate_json(arguments).outcome(self._bench)
        if name not in (known := [definition.name for definition in self._definitions]):
            raise ToolError(f"There is no such tool. You have: {', '.join(known)}.")
        began = time.monotonic()
        outcome = self._platform.call_tool(name, json.loads(arguments))
        self._has_waited |= time.monotonic() - began > _A_WAIT_SECONDS
        return outcome
