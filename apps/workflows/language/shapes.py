"""What all settings have in common, and the ports by which a workflow declares its data."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticUseDefault

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.workflows.language import expressions
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.types import ANY, Type
from apps.workflows.language.values import as_text

AS_WRITTEN = "as written"
"""The validation context of the compiler, to which an expression has no value yet."""

_PYTHON_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "list": list,
    "object": dict,
}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$", max_length=60)]
Text = Annotated[str, BeforeValidator(as_text), Field(json_schema_extra={"format": "text"})]
Label = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[list[Name], BeforeValidator(_as_list, json_schema_input_type=Name | list[Name])]


class Shape(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, defer_build=True
    )

    templated: ClassVar[tuple[str, ...]] = ()
    """The fields that may hold expressions. A command never does, so no ticket can write one."""

    @classmethod
    def templated_keys(cls) -> list[str]:
        return [cls.model_fields[name].alias or name for name in cls.templated]

    @field_validator("*", mode="wrap")
    @classmethod
    def _unless_empty_or_unknown_yet(
        cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        if value is None and not cls.model_fields[str(info.field_name)].is_required():
            raise PydanticUseDefault
        waits = info.context == AS_WRITTEN and info.field_name in cls.templated
        return value if waits and expressions.holds_one(value) else validate(value)


class Port(Shape):
    """A declared input or output. The name of a type is short for `{type: NAME}`."""

    type: Literal["string", "integer", "number", "boolean", "list", "object", "any"]
    description: str = ""
    default: Any = Field(default=None, description="Without one, the value must be given.")
    choices: list[Label] = Field(default=[], description="Of a string.")
    items: "Port | None" = Field(default=None, description="Of a list.")
    fields: "dict[Name, Port]" = Field(default={}, description="Of an object.")

    @model_validator(mode="before")
    @classmethod
    def _in_short(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_a_fit_default(self) -> Self:
        try:
            if self.default is not None:
                self.conform(self.default, "The default")
        except Invalid as misfit:
            raise ValueError(misfit.message) from None
        return self

    def as_type(self, *, wanted: bool = False) -> Type:
        if self.type == "object" and self.fields:
            return type_of_ports(self.fields, wanted=wanted)
        items = self.items.as_type(wanted=wanted) if self.items else ANY
        holds = self.type in ("list", "object")
        return Type(self.type, items=items if holds else None, choices=tuple(self.choices))

    def conform(self, value: Any, name: str, *, strict: bool = True) -> Any:
        """The value with its defaults filled in. Raises `Invalid` if it is of another type."""
        if self.type == "any":
            return value
        if not isinstance(value, _PYTHON_TYPES[self.type]) or (
            isinstance(value, bool) and self.type != "boolean"
        ):
            given = one_line(repr(value), 60)
            raise Invalid("invalid", f"{name} must be {Type(self.type)}, and not {given}.")
        if self.choices and value not in self.choices:
            advice = suggest(str(value), self.choices)
            raise Invalid("invalid", f"{name} cannot be `{one_line(str(value), 60)}`. {advice}")
        if self.type == "list" and (each := self.items):
            return [each.conform(v, f"{name}[{n}]", strict=strict) for n, v in enumerate(value)]
        if self.type == "object" and self.fields:
            return conform(value, self.fields, name, strict=strict)
        return float(value) if self.type == "number" else value


Ports = dict[Name, Port]


def type_of_ports(ports: Mapping[str, Port], *, wanted: bool = False) -> Type:
    """Whoever gives the values may leave out those with a default. Whoever reads them has all."""
    fields = {name: port.as_type(wanted=wanted) for name, port in ports.items()}
    optional = (name for name, port in ports.items() if wanted and port.default is not None)
    return Type("object", fields=fields, optional=frozenset(optional))


def conform(
    given: Mapping[str, Any], ports: Mapping[str, Port], name: str, *, strict: bool = True
) -> dict[str, Any]:
    """What is not declared is refused; or, unless `strict`, left out."""
    if strict and (unknown := sorted(given.keys() - ports.keys())):
        key = one_line(unknown[0], 60)
        raise Invalid("invalid", f"{name} has no `{key}`. {suggest(key, ports)}")
    values = {}
    for key, port in ports.items():
        value = port.default if given.get(key) is None else given[key]
        if value is None and port.type != "any":
            raise Invalid("invalid", f"{name}.{key} is missing. Give it {Type(port.type)}.")
        values[key] = port.conform(value, f"{name}.{key}", strict=strict)
    return values
