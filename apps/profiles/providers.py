"""What the catalog says about a provider. The CLI reads this too, so it needs no Django."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from apps.runner.protocol import Wire

URL_PATTERN = r"^https?://[^\s@?#/]+(/[^\s?#]*)?\Z"
URL_ADVICE = "Give an http:// or https:// URL with no password or query in it."
REGION = "{region}"

OutputLimit = Literal["", "max_tokens", "max_completion_tokens"]


@dataclass(frozen=True)
class Endpoint:
    """Where a provider speaks one wire format, and how it differs from that format's maker."""

    wire: Wire
    url: str = ""
    """What routes such as `/messages` hang from. Empty if each profile has to give its own."""
    models: str = ""
    """A regular expression for the start of the names of the models that are served here."""
    bearer: bool = False
    """The key goes in `Authorization`, where the format's maker has a header of its own."""
    output_limit: OutputLimit = ""
    """The one name that it reads in Chat Completions. Empty if the agent's choice will do."""

    __pydantic_config__ = {"extra": "forbid"}

    def __post_init__(self) -> None:
        if self.url and not re.match(URL_PATTERN, self.url):
            raise ValueError(URL_ADVICE)
        try:
            re.compile(self.models)
        except re.error as error:
            raise ValueError(f"models is no regular expression: {error}") from None

    def serves(self, model: str) -> bool:
        return re.match(self.models, model) is not None


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    endpoints: tuple[Endpoint, ...]
    """Its own wire format first."""
    key_variables: tuple[str, ...]
    price_list: str = ""
    """Its id in genai-prices. Empty if no list says what it charges."""
    is_private: bool = False
    """It is on the host's own network: it may need no key, and only an operator may name it."""
    lists_models: bool = True
    aws_service: str = ""
    """The service that cloud credentials sign for. Empty if it takes none."""
    harnesses: tuple[str, ...] = ()
    """The only ones that a subscription's terms allow. Empty if it is no subscription."""


def api_root(wire: Wire, base_url: str) -> str:
    """The URL that routes such as `/models` hang from, whether or not the version was given."""
    url = base_url.rstrip("/")
    if wire is Wire.ANTHROPIC:
        return url.removesuffix("/v1") + "/v1"
    if wire is Wire.GEMINI:
        return url.removesuffix("/v1beta") + "/v1beta"
    return url if urlsplit(url).path else f"{url}/v1"
