import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from django.core.exceptions import ValidationError
from django.db import models
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from apps.agents.tool_profiles import ToolProfile, sparse_among, tools_in
from apps.core.agent_tools import agent_tools
from apps.core.models import SharedModel, append_only
from apps.core.text import digest, one_line
from apps.core.validation import check_shape
from apps.profiles.models import WorkType
from apps.runner.addresses import address_of
from apps.runner.protocol import PLATFORM_SERVER
from apps.runner.tools.registry import SHORT_TOOLS, WORK_TREE_TOOLS


class Skill(BaseModel):
    """Instructions for one kind of task. They join the system prompt."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["skill"]
    name: str
    instructions: str


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["mcp"]
    name: str = Field(pattern=r"^[a-z][a-z0-9]{0,29}$")
    """Each harness joins it to a tool's name in its own way, so it holds no punctuation."""
    url: str = Field(pattern=r"^https?://[\w.:\[\]-]+(/[!-~]*)?$", max_length=1000)
    secret_name: str = ""
    """The secret that is sent as a bearer token, from outside the sandbox."""

    @property
    def fingerprint(self) -> str:
        """Two cards share a plugin only if rules know it by one name, and it signs in alike."""
        return f"{self.name}#{digest(f'{self.url} {self.secret_name}')[:16]}"

    @field_validator("name")
    @classmethod
    def _is_not_ours(cls, name: str) -> str:
        if name == PLATFORM_SERVER:
            raise ValueError("that name is the platform's own")
        return name


Plugin = Annotated[Skill | McpServer, Field(discriminator="kind")]
_tool_list = TypeAdapter(list[str])
_plugin_list = TypeAdapter(list[Plugin])


def validate_tools(value: Any) -> None:
    known = [*SHORT_TOOLS, *WORK_TREE_TOOLS, *agent_tools]
    for name in check_shape(_tool_list, value):
        if name not in known:
            raise ValidationError(
                f"There is no tool {one_line(name, 40)!r}. Use: {', '.join(known)}."
            )


def validate_plugins(value: Any) -> None:
    check_shape(_plugin_list, value)


def validate_a2a_url(url: str) -> None:
    with suppress(ValueError):
        if re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~%@:+/-]*)?", url, re.ASCII):
            address_of(url)
            return
    raise ValidationError("Give an http:// or https:// URL, with no password and no query.")


class AgentCard(SharedModel):
    """One version of a card, whole: what it extends was folded in when it was published."""

    class Runtime(models.TextChoices):
        ANY = "any"
        LOCAL = "local"
        CLOUD = "cloud"

    name = models.SlugField(max_length=80)
    version = models.PositiveIntegerField(default=1, editable=False)
    description = models.CharField(max_length=300, blank=True)
    work_type = models.CharField(max_length=20, choices=WorkType, blank=True)
    profile = models.CharField(
        max_length=400, blank=True, help_text="A profile's name. Empty follows the assignments."
    )
    tool_profile = models.CharField(
        max_length=30,
        choices=ToolProfile,
        blank=True,
        help_text="A set of tools for a role. Those in `tools` are added to it.",
    )
    tools = models.JSONField(default=list, blank=True, validators=[validate_tools])
    sparse = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Save tokens: keep only the basic tools, and describe them briefly.",
    )
    plugins = models.JSONField(default=list, blank=True, validators=[validate_plugins])
    system_prompt = models.TextField(max_length=100_000, blank=True)
    runtime = models.CharField(max_length=10, choices=Runtime, blank=True)
    a2a_url = models.CharField(
        "A2A URL",
        max_length=1000,
        blank=True,
        validators=[validate_a2a_url],
        help_text="The outside agent that this card stands for: its base URL, or its agent card's.",
    )
    a2a_secret_name = models.SlugField(
        "A2A secret name",
        max_length=100,
        blank=True,
        db_index=False,
        help_text="The secret that is sent to the outside agent as a bearer token.",
    )
    extends = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Add to this card: prompts are joined, and tools and plugins are merged.",
    )
    forked_from = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Start as a copy of this card. Whatever is filled in here replaces its value.",
    )

    class Meta:
        verbose_name = "AgentCard"
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name", "version"], name="one_card_version", nulls_distinct=False
            )
        ]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"

    def clean(self) -> None:
        super().clean()
        if self.extends_id and self.forked_from_id:
            raise ValidationError("A card extends another or is forked from one, not both.")
        is_whole = self.work_type and (self.system_prompt or self.a2a_url)
        if not (self.extends_id or self.forked_from_id or is_whole):
            raise ValidationError("A card needs a work type, and a system prompt or an a2a_url.")

    @property
    def all_tools(self) -> list[str]:
        """Its tool profile's, and those that it adds."""
        tools = list(dict.fromkeys([*tools_in(self.tool_profile), *self.tools]))
        return sparse_among(tools) if self.sparse else tools

    @property
    def a2a_hosts(self) -> list[str]:
        """The `host:port` of its outside agent, if it stands for one."""
        return [address_of(self.a2a_url)] if self.a2a_url else []

    def _plugins(self) -> list[Skill | McpServer]:
        return _plugin_list.validate_python(self.plugins)

    @property
    def mcp_servers(self) -> list[McpServer]:
        return [plugin for plugin in self._plugins() if isinstance(plugin, McpServer)]

    @property
    def instructions(self) -> str:
        skills = [plugin for plugin in self._plugins() if isinstance(plugin, Skill)]
        sections = [f"## Skill: {skill.name}\n\n{skill.instructions}" for skill in skills]
        return "\n\n".join([self.system_prompt.strip(), *sections])
