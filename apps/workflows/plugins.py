"""What a package needs to add verbs. It imports no Django, so files are checked with no server."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel

from apps.workflows.language.shapes import Shape
from apps.workflows.language.signatures import BLOCKED, Signature

F = TypeVar("F", bound=Callable[..., BaseModel])


class Inputs(Shape):
    """A verb's settings. Each may hold expressions, unless `templated` names those that may."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "templated" not in vars(cls):
            parent = cls.__mro__[1]
            inherited = getattr(parent, "model_fields", {})
            own = (name for name in cls.model_fields if name not in inherited)
            cls.templated = (*cls.templated, *own)


@dataclass(frozen=True)
class Context:
    key: str
    """The same each time that one step is tried. An effect must be done once for each key."""
    run_id: str
    run_url: str
    project: str
    environment: str


class Failed(Exception):
    """The step ends `failed`. The message says why."""


class Blocked(Exception):
    """The step ends `blocked`. The message says what a person must do."""


class NotYet(Exception):
    """The verb is called again in a few seconds. The message says what it waits for."""


class Plugin:
    def __init__(self, name: str, *, major: int = 1) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,19}", name):
            raise ValueError("A plugin's name is one lower-case word of at most 20 characters.")
        self.name, self.major = name, major
        self.verbs: dict[str, Signature] = {}

    def verb(self, function: F) -> F:
        """Offer `function(context: Context, inputs: AnInputs) -> AModel` as `PLUGIN.FUNCTION`."""
        hints = get_type_hints(function)
        inputs, output = hints.get("inputs", object), hints.get("return", object)
        if not (issubclass(inputs, Inputs) and issubclass(output, BaseModel)):
            raise TypeError(f"{function.__name__} must take `inputs: Inputs`, and return a model.")
        self.verbs[f"{self.name}.{function.__name__}"] = Signature(
            inputs,
            ("done", "failed", BLOCKED),
            output,
            summary=(function.__doc__ or "").strip(),
            major=self.major,
            run=function,
        )
        return function
