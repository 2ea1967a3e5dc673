"""What a parent may ask for its child. Agents are shown each description."""

from typing import Annotated

from pydantic import Field, field_validator

from apps.core.agent_tools import Arguments
from apps.repos.models import BRANCH_PREFIX

Name = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Name], Field(max_length=200)]
Count = Annotated[int, Field(ge=0, le=10**9)]

_WORD = "[A-Za-z0-9][A-Za-z0-9_-]*"


class ChildRequest(Arguments):
    goal: str = Field(description="All that it needs to know. It sees nothing else that you saw.")
    name: Name = Field("", description="What others in the swarm call it, such as `api`.")
    card: Name = Field("", description="Its role, such as `implementer` or `reviewer`.")
    harness: Name = Field("", description="Such as claude, codex, pi, opencode or native.")
    model: Name = Field("", description="A profile, as `a2a_list_agents` lists them.")
    command: str = Field("", description="Run this shell command as the agent.")
    repository: Name = Field("", description="Another of the project's, if you hold it.")
    pool: Name = ""
    branch: str = Field(
        "", max_length=100, pattern=f"^({_WORD}(/{_WORD})*)?$", description="Or `swarm/NAME`."
    )
    start_from: Name = Field("", description="An agent whose delivered commit it builds on.")
    test: bool = Field(True, description="Its commit passes only if the test command does.")
    hand_to: Name = Field("", description="An agent that is handed its branch once it has passed.")
    tools: Names | None = Field(None, description="Only these of its card's tools.")
    hosts: Names | None = Field(None, description="Only these of your hosts, as host:port.")
    models: Names | None = Field(None, description="Only these, for it and all beneath it.")
    timeout_seconds: Annotated[Count, Field(ge=1)] | None = None
    max_depth: Count | None = Field(None, description="Generations beneath it. 0 allows none.")
    max_children: Count | None = None
    max_subtree: Count | None = None
    message_id: str = Field("", description="A repeat with the same id dispatches nothing more.")

    @field_validator("branch")
    @classmethod
    def _is_not_the_platforms(cls, branch: str) -> str:
        if branch == "swarm" or branch.partition("/")[0] in ("base", "HEAD", BRANCH_PREFIX[:-1]):
            raise ValueError("that name is the platform's own")
        return branch
