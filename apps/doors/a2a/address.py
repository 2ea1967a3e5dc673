"""Which agent a path stands for: the platform, one of its cards, or one with a mailbox."""

import re
from dataclasses import dataclass

from apps.runner.protocol import AGENT_ROUTES

_AGENT_CARD = "/.well-known/agent-card.json"
_NAME = r"\w[\w.@-]{0,119}"
_PATH = re.compile(
    rf"(?P<inside>{AGENT_ROUTES})?"
    rf"(?:/a2a(?:/cards/(?P<card>{_NAME})|/agents/(?P<handle>{_NAME}))?|(?=/\.))"
    rf"(?:(?P<agent_card>{re.escape(_AGENT_CARD)})|/?)"
)


@dataclass(frozen=True)
class Address:
    card: str
    handle: str
    is_inside: bool
    """Whether a session came by way of its runner."""
    is_agent_card: bool

    @classmethod
    def of(cls, path: str) -> "Address | None":
        if (found := _PATH.fullmatch(path)) is None:
            return None
        card, handle = found["card"] or "", found["handle"] or ""
        return cls(card, handle, bool(found["inside"]), bool(found["agent_card"]))

    @property
    def is_public(self) -> bool:
        return self.is_agent_card and not (self.card or self.handle)
