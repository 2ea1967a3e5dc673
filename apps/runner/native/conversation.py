"""What the model is sent. It only ever grows at its end, until it is compacted all at once.

So each request begins with the one before, which is what a provider's cache needs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from apps.core.text import clip, one_line
from apps.runner.protocol import MESSAGE_ID, Brief
from apps.runner.tools.registry import SHORT_TOOLS, WORK_TREE_TOOLS

USUAL_CONTEXT_TOKENS = 128_000
_MOST_BYTES_PER_TOKEN = 3
_FULL, _KEPT, _RECALLED = 0.8, 0.3, 0.1
"""Shares of the room that the task leaves. The gap between the first two makes compaction rare."""
_SHORTEST_RESULT = 200
_FAILED = "Error: "


@dataclass(frozen=True)
class _Turn:
    response: ModelResponse
    answers: list[ModelRequestPart]

    @property
    def size(self) -> int:
        return _size_of([*self.response.parts, *self.answers])


def _size_of(parts: Iterable[object]) -> int:
    texts = (
        part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
        for part in parts
    )
    return sum(len(str(text).encode(errors="replace")) for text in texts)


class Conversation:
    def __init__(self, brief: Brief, *, tool_bytes: int) -> None:
        window = brief.context_tokens or USUAL_CONTEXT_TOKENS
        self._window = max(window - brief.max_output_tokens, window // 2)
        self._task: list[ModelRequestPart] = [
            SystemPromptPart(brief.instructions),
            UserPromptPart(brief.prompt),
        ]
        self._fixed_size = tool_bytes + _size_of(self._task)
        self._bytes_per_token: float = _MOST_BYTES_PER_TOKEN
        self._turns: list[_Turn] = []
        self._recap: list[ModelRequestPart] = []
        self._plan = ""
        self._calls: list[str] = []
        self._mail: list[str] = []

    @property
    def messages(self) -> list[ModelMessage]:
        messages: list[ModelMessage] = [ModelRequest(parts=[*self._task, *self._recap])]
        for turn in self._turns:
            messages += [turn.response, ModelRequest(parts=turn.answers)]
        return messages

    @property
    def _size(self) -> int:
        return _size_of(self._recap) + sum(turn.size for turn in self._turns)

    def add(self, response: ModelResponse, answers: list[ModelRequestPart]) -> None:
        if counted := response.usage.input_tokens:  # Some text takes far more tokens than prose.
            sent = self._fixed_size + self._size
            self._bytes_per_token = min(_MOST_BYTES_PER_TOKEN, max(1, sent / counted))
        self._turns.append(_Turn(response, answers))

    def compact(self) -> int:
        """If it is nearly full, put a recap in the place of the oldest turns, and say how many.

        The last turn always stays: the model has yet to be shown its results and its mail.
        """
        whole = self._window * self._bytes_per_token
        room = max(whole - self._fixed_size, whole / 4)
        if self._size <= room * _FULL:
            return 0
        count = len(self._turns)
        while len(self._turns) > 1 and sum(turn.size for turn in self._turns) > room * _KEPT:
            self._note(self._turns.pop(0))
        if dropped := count - len(self._turns):
            self._recap = [UserPromptPart(self._recapped(int(room * _RECALLED)))]
        if self._size > room * _FULL:
            self._turns[-1] = _shortened(self._turns[-1], to=int(room * _KEPT))
        return dropped

    def _note(self, turn: _Turn) -> None:
        results = {
            part.tool_call_id: str(part.content)
            for part in turn.answers
            if isinstance(part, ToolReturnPart)
        }
        for call in turn.response.tool_calls:
            arguments, result = call.args_as_json_str(), results.get(call.tool_call_id, "")
            if call.tool_name == "submit_plan" and not result.startswith(_FAILED):
                self._plan = arguments
            ending = one_line(result.strip().rpartition("\n")[2], 120)
            self._calls.append(f"- {call.tool_name} {one_line(arguments, 160)} -> {ending}")
        said = (str(part.content) for part in turn.answers if isinstance(part, UserPromptPart))
        self._mail += filter(MESSAGE_ID.search, [*results.values(), *said])

    def _recapped(self, size: int) -> str:
        sections = {
            "Your plan": self._plan,
            "Messages that you were sent": "\n\n".join(_latest(self._mail, size)),
            "Your calls, each with its result's last line": "\n".join(_latest(self._calls, size)),
        }
        opening = "Your earlier turns are left out to save room. Read again whatever you need."
        given = (f"# {heading}\n\n{text}" for heading, text in sections.items() if text)
        return "\n\n".join([opening, *given])


def _latest(texts: Sequence[str], size: int) -> list[str]:
    kept: list[str] = []
    for text in reversed(texts):
        if size < _SHORTEST_RESULT:
            break
        kept.append(clip(text, size))
        size -= _size_of([UserPromptPart(kept[-1])])
    return kept[::-1]


def _shortened(turn: _Turn, *, to: int) -> _Turn:
    """Only what the work tree gave is cut. The platform's results may hold mail."""
    share = max(to // len(turn.answers), _SHORTEST_RESULT)
    answers = [
        ToolReturnPart(part.tool_name, clip(str(part.content), share), part.tool_call_id)
        if isinstance(part, ToolReturnPart) and part.tool_name in SHORT_TOOLS | WORK_TREE_TOOLS
        else part
        for part in turn.answers
    ]
    return replace(turn, answers=answers)
