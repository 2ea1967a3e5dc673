"""The loop: ask the model, do what it asks if the policy allows, and tell it what happened."""

import json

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
from apps.runner.native.platform import PlatformClient, ToolError
from apps.runner.native.tools import TOOLS
from apps.runner.protocol import ActivityKind, Brief

MAX_TURNS = 200
MAX_REMINDERS = 3
MAX_TOOL_RESULT_CHARACTERS = 30_000
_REMINDER = "Go on by calling a tool. When you are done, call `finish` with your verdict."


def report(kind: ActivityKind, text: str) -> None:
    print(json.dumps({"kind": kind, "text": text}), flush=True)


class Agent:
    def __init__(self, brief: Brief, model: ModelClient, platform: PlatformClient) -> None:
        self._model = model
        self._platform = platform
        self._tools = {name: tool for name, tool in TOOLS.items() if name in brief.tools}
        self._definitions = [
            ToolDefinition(
                name=name, description=tool.__doc__, parameters_json_schema=tool.model_json_schema()
            )
            for name, tool in self._tools.items()
        ]
        self._definitions += [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["inputSchema"],
            )
            for tool in (platform.tools() if set(brief.tools) - TOOLS.keys() else [])
            if tool["name"] not in TOOLS
        ]
        opening = [SystemPromptPart(brief.instructions), UserPromptPart(brief.prompt)]
        self._messages: list[ModelMessage] = [ModelRequest(parts=opening)]  # type: ignore[arg-type]
        self._finished = False

    def work(self) -> bool:
        """Returns whether the agent got as far as giving a verdict."""
        idle_turns = 0
        for _ in range(MAX_TURNS):
            try:
                response = self._model.ask(self._messages, self._definitions)
            except ModelUnusable as error:
                report("error", f"The model call failed: {error}")
                return False
            answers = self._act_on(response)
            steering = [UserPromptPart(text) for text in self._platform.steering()]
            if self._finished and not steering:
                return True
            self._finished = False
            answers += steering
            idle_turns = 0 if answers else idle_turns + 1
            if idle_turns > MAX_REMINDERS:
                report("error", "The model keeps answering without calling a tool.")
                return False
            self._messages += [response, ModelRequest(parts=answers or [UserPromptPart(_REMINDER)])]
        report("error", f"The agent did not finish within {MAX_TURNS} turns.")
        return False

    def _act_on(self, response: ModelResponse) -> list[ModelRequestPart]:
        answers: list[ModelRequestPart] = []
        for part in response.parts:
            if isinstance(part, ThinkingPart) and part.content:
                report("thought", part.content)
            elif isinstance(part, TextPart) and part.content.strip():
                report("response", part.content)
            elif isinstance(part, ToolCallPart) and not self._finished:
                answers.append(ToolReturnPart(part.tool_name, self._call(part), part.tool_call_id))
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
        return clip(outcome, MAX_TOOL_RESULT_CHARACTERS)

    def _perform(self, name: str, arguments: str) -> str:
        if name in self._tools:
            return self._tools[name].model_validate_json(arguments).perform(self._platform)
        if name not in (known := [definition.name for definition in self._definitions]):
            raise ToolError(f"There is no such tool. You have: {', '.join(known)}.")
        return self._platform.call_tool(name, json.loads(arguments))
