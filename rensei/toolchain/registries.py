"""The package registries that set-up may reach, and how their clients are set to reach them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from apps.core.errors import Invalid
from apps.runner import addresses
from apps.runner.provisions import PUBLIC_ONLY
from rensei.toolchain.logins import Login, login_in

_URL = re.compile(r"https?://[^\s,|\"']+")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def address_of(registry: str) -> str:
    try:
        return addresses.address_of(registry)
    except ValueError:
        message = "A registry is a URL or a host. Check --registry and your clients."
        raise Invalid("wrong_call", message) from None


@dataclass
class Access:
    registries: dict[str, Login | None] = field(default_factory=dict)
    """By URL. A login leaves this machine only when `rensei environment` is asked to store it."""
    named_by_the_repository: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)
    """The clients' settings, since their files, which may hold tokens, stay outside."""
    files: set[Path] = field(default_factory=set)

    @property
    def addresses(self) -> set[str]:
        return {
            (PUBLIC_ONLY if url in self.named_by_the_repository else "") + address_of(url)
            for url in self.registries
        }

    def allow(self, urls: str) -> list[str]:
        """Returns those that were not known yet."""
        found = {_CREDENTIALS.sub("", url): login_in(url) for url in _URL.findall(urls)}
        new = [url for url in found if url not in self.registries]
        self.registries |= {url: login or self.registries.get(url) for url, login in found.items()}
        return new

    def carry(self, variable: str, value: str) -> None:
        if value:
            self.allow(value)
            self.variables[variable] = _CREDENTIALS.sub("", value)
            paths = (Path(word.removeprefix("file://")) for word in value.split())
            self.files.update(path for path in paths if path.is_absolute() and os.path.exists(path))
