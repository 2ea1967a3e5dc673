"""The type of a CEL expression. The library evaluates, but shows no tree and checks no types."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from apps.workflows.language.expressions import program
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.types import ANY, BOOLEAN, INTEGER, NULL, NUMBER, STRING, Type, common

MAX_MACROS = 4
MAX_MACRO_DEPTH = 2

_TOKEN = re.compile(
    r"""//[^\n]*|[rRbB]{0,2}("{3}|'{3}|"|')(?:\\.|.)*?\1"""
    r"|0x[\da-fA-F]+[uU]?|\d*\.?\d+(?:[eE][+-]?\d+)?[uU]?|\w+|[<>=!]=|&&|\|\||\S",
    re.DOTALL,
)
_LEVELS = [["||"], ["&&"], ["==", "!=", "<", "<=", ">", ">=", "in"], ["+", "-"], ["*", "/", "%"]]
_CONSTANTS = {"true": BOOLEAN, "false": BOOLEAN, "null": NULL}
_NUMERIC, _SIZED = ("integer", "number"), ("string", "list", "object")
_MACROS = ("all", "exists", "exists_one", "filter", "map")
_CLOCK = ("FullYear", "Month", "Date", "DayOfMonth", "DayOfWeek", "DayOfYear", "Hours", "Minutes")
_FUNCTIONS = {
    "size": (INTEGER, _SIZED),
    "int": (INTEGER, ("string", *_NUMERIC)),
    "double": (NUMBER, ("string", *_NUMERIC)),
    "string": (STRING, ("string", *_NUMERIC)),
    "timestamp": (ANY, ("string",)),
    "duration": (ANY, ("string",)),
    "type": (STRING, ()),
    "dyn": (ANY, ()),
}
_TEXT_TESTS = ("contains", "startsWith", "endsWith", "matches")
_METHODS = ("size", *_TEXT_TESTS, *_MACROS, *(f"get{part}" for part in (*_CLOCK, "Seconds")))


@dataclass
class Untyped(Exception):
    code: str
    message: str
    suggestion: str


@dataclass
class Absent(Exception):
    """`key` is not, or not always, in the object at `path`."""

    path: str
    key: str
    holder: Type


class _Value(NamedTuple):
    type: Type
    path: str = ""


def type_of(expression: str, names: Mapping[str, Type]) -> Type:
    """Raises `Untyped` or `Absent`."""
    try:
        program(expression)
    except ValueError as error:
        raise Untyped("bad_expression", str(error), "Check its quotes and operators.") from None
    return _Reader(expression, names).whole()


def _require(value: Type, kinds: tuple[str, ...], user: str) -> None:
    if kinds and value.kind not in (*kinds, "any"):
        advice = f"Give it {' or '.join(str(Type(kind)) for kind in kinds)}."
        raise Untyped("wrong_type", f"`{user}` cannot take {value}.", advice)


def _joined(operator: str, left: Type, right: Type) -> Type:
    if operator in ("&&", "||"):
        for side in (left, right):
            _require(side, ("boolean",), operator)
        return BOOLEAN
    if operator == "in":
        _require(right, ("list", "object"), operator)
        _require(left, ("string",) if right.kind == "object" else (), operator)
        return BOOLEAN
    compares, kinds = operator in _LEVELS[2], {left.kind, right.kind} - {"any", "null"}
    if len(kinds) > 1 and not (compares and kinds == set(_NUMERIC)):
        advice = "Convert one with string(), int() or double()."
        raise Untyped("wrong_type", f"`{operator}` cannot take {left} and {right}.", advice)
    if compares:
        for side in (left, right) if operator[0] in "<>" else ():
            _require(side, (*_NUMERIC, "string", "boolean"), operator)
        _require_comparable(left, right)
        return BOOLEAN
    _require(left, (*_NUMERIC, "string", "list") if operator == "+" else _NUMERIC, operator)
    return STRING if "string" in kinds else common(left, right)


def _require_comparable(left: Type, right: Type) -> None:
    few, many = sorted([left.choices, right.choices], key=len)
    if len(few) == 1 < len(many) and few[0] not in many:
        raise Untyped("wrong_type", f"That is never `{few[0]}`.", suggest(few[0], many))


class _Reader:
    """Recursive descent over an expression that is known to parse."""

    def __init__(self, expression: str, names: Mapping[str, Type]) -> None:
        tokens = (match[0] for match in _TOKEN.finditer(expression))
        self._tokens = [token for token in tokens if not token.startswith("//")][::-1]
        self._names = dict(names)
        self._tested: set[str] = set()
        self._doubtful: dict[str, Absent] = {}
        self._macros = self._macro_depth = 0
        self._is_testing = False

    def whole(self) -> Type:
        found = self._expression().type
        for path, absent in self._doubtful.items():
            if path not in self._tested:
                raise absent
        return found

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _sees(self, *tokens: str) -> bool:
        return bool(self._tokens) and self._tokens[-1] in tokens

    def _takes(self, token: str) -> bool:
        return self._sees(token) and bool(self._next())

    def _expression(self) -> _Value:
        value = self._operands(0)
        if not self._takes("?"):
            return value
        _require(value.type, ("boolean",), "?")
        chosen = self._expression().type
        self._next()
        return _Value(common(chosen, self._expression().type))

    def _operands(self, level: int) -> _Value:
        if level == len(_LEVELS):
            return self._unary()
        left = self._operands(level + 1)
        while self._sees(*_LEVELS[level]):
            operator, right = self._next(), self._operands(level + 1)
            if operator == "in" and left.type.choices:
                self._tested.add(f"{right.path}.{left.type.choices[0]}")
            left = _Value(_joined(operator, left.type, right.type))
        return left

    def _unary(self) -> _Value:
        if self._sees("!", "-"):
            operator, operand = self._next(), self._unary().type
            _require(operand, ("boolean",) if operator == "!" else _NUMERIC, operator)
            return _Value(operand)
        value = self._primary()
        while self._sees(".", "["):
            if self._next() == "[":
                value = self._indexed(value, *self._listed("]"))
            else:
                name = self._next()
                value = self._method(value, name) if self._takes("(") else self._field(value, name)
        return value

    def _listed(self, closer: str) -> list[Type]:
        members = []
        while self._tokens and not self._takes(closer):
            if not (self._takes(",") or self._takes(":")):
                members.append(self._expression().type)
        return members

    def _primary(self) -> _Value:
        token = self._next()
        if token == "(":
            value = self._expression()
            self._next()
            return value
        if token == "[":
            return _Value(Type("list", items=common(*self._listed("]"))))
        if token == "{":
            return _Value(Type("object", items=common(*self._listed("}")[1::2])))
        if token.endswith(("'", '"')):
            is_plain = re.fullmatch(r"""(["'])[^"'\\]*\1""", token)
            return _Value(Type("string", choices=(token[1:-1],) if is_plain else ()))
        if re.match(r"\.?\d", token):
            return _Value(INTEGER if re.fullmatch(r"(0x\w+|\d+)[uU]?", token) else NUMBER)
        if self._takes("("):
            return _Value(self._function(token))
        if found := _CONSTANTS.get(token) or self._names.get(token):
            return _Value(found, token)
        raise Untyped("unknown_name", f"There is no `{token}` here.", suggest(token, self._names))

    def _field(self, holder: _Value, key: str) -> _Value:
        _require(holder.type, ("object",), f".{key}")
        path, known = f"{holder.path}.{key}", holder.type
        if self._is_testing and self._sees(")"):
            self._tested.add(path)
        if key in known.optional or not (key in known.fields or known.items or known == ANY):
            absent = self._doubtful.setdefault(path, Absent(holder.path, key, known))
            if key not in known.fields and (holder.path == "nodes" or path not in self._tested):
                raise absent
        return _Value(known.fields.get(key, known.items or ANY), path)

    def _indexed(self, holder: _Value, index: Type) -> _Value:
        _require(holder.type, ("list", "object"), "[]")
        _require(index, ("integer",) if holder.type.kind == "list" else ("string",), "[]")
        if len(index.choices) == 1:
            return self._field(holder, index.choices[0])
        return _Value(holder.type.items or ANY)

    def _function(self, name: str) -> Type:
        if name not in ("has", *_FUNCTIONS):
            advice = suggest(name, ["has", *_FUNCTIONS])
            raise Untyped("unknown_name", f"There is no function `{name}`.", advice)
        self._is_testing = name == "has"
        arguments = self._listed(")")
        self._is_testing = False
        result, kinds = _FUNCTIONS.get(name, (BOOLEAN, ()))
        _require(self._only(arguments, name), kinds, name)
        return result

    def _only(self, arguments: list[Type], name: str) -> Type:
        if len(arguments) != 1:
            raise Untyped("wrong_type", f"`{name}` takes one argument.", "Give it one.")
        return arguments[0]

    def _method(self, holder: _Value, name: str) -> _Value:
        if name not in _METHODS:
            raise Untyped("unknown_name", f"There is no method `{name}`.", suggest(name, _METHODS))
        if name in _MACROS:
            return _Value(self._macro(holder.type, name))
        arguments = self._listed(")")
        if name not in _TEXT_TESTS:
            _require(holder.type, _SIZED if name == "size" else (), name)
            return _Value(INTEGER)
        for each in (holder.type, self._only(arguments, name)):
            _require(each, ("string",), name)
        return _Value(BOOLEAN)

    def _macro(self, over: Type, name: str) -> Type:
        """Each one multiplies the work, which nothing else bounds."""
        _require(over, ("list", "object"), name)
        self._macros, self._macro_depth = self._macros + 1, self._macro_depth + 1
        if self._macros > MAX_MACROS or self._macro_depth > MAX_MACRO_DEPTH:
            message = f"At most {MAX_MACROS} of map, filter and the like, {MAX_MACRO_DEPTH} deep."
            raise Untyped("bad_expression", message, "Work it out over several `data.set` steps.")
        member = STRING if over.kind == "object" else over.items or ANY
        outer, self._names = self._names, self._names | {self._next(): member}
        body = self._listed(")")[-1]
        self._names, self._macro_depth = outer, self._macro_depth - 1
        if name == "map":
            return Type("list", items=body)
        _require(body, ("boolean",), name)
        return Type("list", items=member) if name == "filter" else BOOLEAN
