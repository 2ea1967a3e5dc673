"""What an environment declares, and the limits of each part. It names secrets and holds none."""

import re
from ipaddress import ip_network
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from apps.core.text import storable
from apps.runner.addresses import address_of, is_network
from apps.runner.protocol import MAX_COMMAND_CHARACTERS
from apps.runner.provisions import POSTGRES, REDIS

_OURS = re.compile(r"RENSEI_.*|HOME|PWD|(?i:(https?|no)_proxy)")


def _text(text: str) -> str:
    if storable(text) != text:
        raise ValueError("it holds a character that a program cannot be given")
    return text


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w{0,199}|npm_config_@[\w.-]{1,200}:registry", name, re.ASCII):
        raise ValueError("a variable's name is made of letters, digits and underscores")
    if _OURS.fullmatch(name):
        raise ValueError("Rensei sets this variable itself, so leave it out")
    return name


def _private_address(place: str) -> str:
    return str(ip_network(place)) if is_network(place) else address_of(place)


def _registry_url(url: str) -> str:
    if not re.fullmatch(r"https?://[!-~]+", url) or "@" in urlsplit(url).netloc:
        raise ValueError("give an http:// or https:// URL, and keep its password in a secret")
    address_of(url)
    return url


def _not_blank(command: str) -> str:
    if not command.strip():
        raise ValueError("give a command, or `true` if these paths need no test")
    return command


def _pattern(pattern: str) -> str:
    if pattern.startswith("/") or ".." in pattern.split("/"):
        raise ValueError("give a path inside the repository, such as **/package-lock.json")
    return _text(pattern)


Variable = Annotated[str, AfterValidator(_variable)]
Value = Annotated[str, Field(max_length=4000), AfterValidator(_text)]
Command = Annotated[str, Field(max_length=MAX_COMMAND_CHARACTERS), AfterValidator(_text)]
SecretName = Annotated[str, Field(pattern=r"^[-a-zA-Z0-9_]{0,100}$")]
Host = Annotated[str, AfterValidator(address_of)]
PrivateAddress = Annotated[str, AfterValidator(_private_address)]
Pattern = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_pattern)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Service(_Strict):
    name: str = Field(pattern=r"^[-a-zA-Z0-9_]{1,50}$")
    command: Command = ""
    ready: Command = ""
    timeout_seconds: int = Field(default=60, ge=1, le=600)

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        built_in = self.name in (POSTGRES, REDIS) and not (self.command or self.ready)
        if not (built_in or (self.command.strip() and self.ready.strip())):
            raise ValueError(f"name {POSTGRES} or {REDIS}, or give both `command` and `ready`")
        return self


class Suite(_Strict):
    name: str = Field(pattern=r"^[-a-zA-Z0-9_]{1,50}$")
    paths: list[Pattern] = Field(min_length=1, max_length=50)
    command: Annotated[Command, AfterValidator(_not_blank)]


class Registry(_Strict):
    url: Annotated[str, Field(max_length=1000), AfterValidator(_registry_url)]
    secret: SecretName = ""
    username: Annotated[str, Field(pattern=r"^[^:\x00-\x1f]{0,200}$")] = ""
    """With one, the secret is a password. Without, it is a bearer token."""


class Declaration(_Strict):
    variables: dict[Variable, Value] = Field(default={}, max_length=100)
    test_secrets: dict[Variable, SecretName] = Field(default={}, max_length=20)
    services: list[Service] = Field(default=[], max_length=10)
    registries: list[Registry] = Field(default=[], max_length=50)
    hosts: list[Host] = Field(default=[], max_length=100)
    private_addresses: list[PrivateAddress] = Field(default=[], max_length=100)
    lock_files: list[Pattern] = Field(default=[], max_length=50)
    suites: list[Suite] = Field(default=[], max_length=20)

    @field_validator("services", "suites")
    @classmethod
    def _named_apart(cls, entries: list[Service | Suite]) -> list[Service | Suite]:
        if len({entry.name for entry in entries}) < len(entries):
            raise ValueError(f"give each {type(entries[0]).__name__.lower()} a name of its own")
        return entries

    @property
    def secret_uses(self) -> set[tuple[str, str]]:
        """The name of each secret, with the variable or the registry that it goes to."""
        to_tests = {(secret, variable) for variable, secret in self.test_secrets.items()}
        return to_tests | {(each.secret, each.url) for each in self.registries if each.secret}
