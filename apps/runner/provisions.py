"""What an environment provides in each of its sandboxes, as the runner is told it."""

from dataclasses import dataclass, field
from typing import Any, Self

POSTGRES, REDIS = "postgres", "redis"
PUBLIC_ONLY = "public:"
"""Marks a toolchain's registry that a repository named. No operator has vouched for that one."""


@dataclass(frozen=True)
class Service:
    name: str
    command: str
    """Empty for PostgreSQL and Redis, which the runner knows how to start."""
    ready: str
    """A command that exits with 0 once the service can be used."""
    timeout_seconds: int


@dataclass(frozen=True)
class SignIn:
    """What the proxy adds to a request for anything beneath `url`."""

    url: str
    authorization: str = field(repr=False)


@dataclass(frozen=True)
class Provisions:
    variables: dict[str, str] = field(default_factory=dict)
    test_secrets: dict[str, str] = field(default_factory=dict, repr=False)
    """Empty for an agent's session."""
    command_variables: dict[str, str] = field(default_factory=dict)
    """What a workflow hands to its command. Set-up, and so its cache, knows nothing of them."""
    services: list[Service] = field(default_factory=list)
    sign_ins: list[SignIn] = field(default_factory=list)
    private_addresses: list[str] = field(default_factory=list)
    """Each `host:port` or network that an operator has listed."""
    lock_files: list[str] = field(default_factory=list)
    owner: str = ""
    """The org and the environment, which alone may use what their set-up made."""
    obstacle: str = ""
    """Why the environment cannot provide all this, with the remedy."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "services": [Service(**each) for each in data.get("services", [])],
            "sign_ins": [SignIn(**each) for each in data.get("sign_ins", [])],
        }
        return cls(**data | nested)
