"""`{{ ... }}` is CEL, over `trigger.data` and `nodes.<id>.output`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from apps.core.errors import Invalid
from apps.core.text import one_line

MAX_CHARACTERS = 300
MAX_BRACKETS = 20
_EXPRESSION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_NODE = re.compile(r"\bnodes\.(\w+)")


def _compile(expression: str) -> Any:
    import cel  # Slow to load, and the built-in template has no expressions.

    if len(expression) > MAX_CHARACTERS or sum(map(expression.count, "([{")) > MAX_BRACKETS:
        raise ValueError(
            f"an expression holds at most {MAX_CHARACTERS} characters and {MAX_BRACKETS} brackets"
        )
    try:
        return cel.compile(expression)
    except ValueError:
        raise ValueError(f"{expression.strip()!r} is not a CEL expression") from None


def nodes_named_in(text: str) -> set[str]:
    """The steps whose output the text uses. Raises `ValueError` if it does not parse."""
    expressions = _EXPRESSION.findall(text)
    for expression in expressions:
        _compile(expression)
    return {node for expression in expressions for node in _NODE.findall(expression)}


def render(text: str, context: Mapping[str, Any]) -> str:
    """Fill in each expression, once. What a value holds is never read as another expression."""

    def fill(match: re.Match[str]) -> str:
        try:
            value = _compile(match[1]).execute(dict(context))
            return value if isinstance(value, str) else json.dumps(value)
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise Invalid(
                "bad_expression",
                f"{one_line(match[0])} has no value here ({one_line(str(error))}). "
                "Correct the workflow, and start a new run.",
            ) from None

    return _EXPRESSION.sub(fill, text)
