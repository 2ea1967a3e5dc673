"""What we say in another service. Other people's words go where nothing acts on them."""

from dataclasses import dataclass
from enum import StrEnum

from apps.core.text import clip, printable, quoted

MAX_QUOTE_CHARACTERS = 6000


class Tone(StrEnum):
    PROGRESS = "progress"
    QUESTION = "question"
    RESULT = "result"
    ERROR = "error"


@dataclass(frozen=True)
class Message:
    tone: Tone
    text: str
    """Our own words, as plain text. Never a person's, an agent's or a program's."""
    quote: str = ""
    """Anyone else's words. They must mention nobody, link nothing and run no command."""
    links: tuple[tuple[str, str], ...] = ()
    """Each is our label and a URL."""

    @property
    def quoted(self) -> str:
        return clip(printable(self.quote), MAX_QUOTE_CHARACTERS).strip()

    @property
    def markdown(self) -> str:
        links = " · ".join(f"[{label}](<{url}>)" for label, url in self.links)
        return "\n\n".join(filter(None, [self.text, quoted(self.quoted), links]))
