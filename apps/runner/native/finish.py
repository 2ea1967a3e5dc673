from typing import Annotated

from pydantic import BeforeValidator, Field

from apps.runner.protocol import DATA_HELP, Verdict, as_json_text
from apps.runner.tools.base import Tool, Workbench


class Finish(Tool):
    """End your turn with a verdict. Nothing that you call after this is carried out."""

    verdict: Verdict = Field(description="`blocked` means that only a person can get this moving.")
    summary: str = Field(
        description="What the next agent, and the person who signs off, will read."
    )
    data: Annotated[str, BeforeValidator(as_json_text)] = Field(default="", description=DATA_HELP)

    def perform(self, bench: Workbench) -> str:
        return bench.platform.call_tool("finish", self.model_dump())  # The door asks for a ruling.
