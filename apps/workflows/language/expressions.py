"""`{{ ... }}` is CEL. What a value holds is never read as another expression."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.workflows.language.values import as_text, keepable

MAX_CHARACTERS = 300
MAX_BRACKETS = 20
EXPRESSION = re.compile(rf"\{{\{{(.{{0,{MAX_CHARACTERS + 1}}}?)\}}\}}", re.DOTALL)
_NODE = re.compile(r"""\bnodes\b(?:\.(\w+)|\[['"]([\w-]+)['"]\])?""")
_FAULTS = (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError, Invalid)


@lru_cache(maxsize=4096)
def program(expression: str) -> Any:
    """Raises `ValueError` if it does not parse."""
    import cel  # Slow to load, and most workflows have no expressions.

    if len(expression) > MAX_CHARACTERS or sum(map(expression.count, "([{")) > MAX_BRACKETS:
        raise ValueError(
            f"An expression holds at most {MAX_CHARACTERS} characters and {MAX_BRACKETS} brackets."
        )
    try:
        return cel.compile(expression)
    except ValueError:
        raise ValueError(f"`{expression.strip()}` is not a CEL expression.") from None


def texts_in(value: Any) -> Iterator[str]:
    """Each string in a setting that holds an expression."""
    if isinstance(value, str) and "{{" in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def holds_one(value: Any) -> bool:
    return any(texts_in(value))


def alone_in(text: str) -> str | None:
    """The expression, if the text is nothing else. Its value then keeps its type."""
    match = EXPRESSION.search(text)
    return match[1] if match and match[0] == text.strip() else None


def nodes_named_in(value: Any) -> frozenset[str] | None:
    """The steps whose output a setting reads. None if it could be any."""
    written = (each for text in texts_in(value) for each in EXPRESSION.findall(text))
    names = frozenset(a or b for each in written for a, b in _NODE.findall(each))
    return None if "" in names else names


def render(value: Any, context: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: render(each, context) for key, each in value.items()}
    if isinstance(value, list):
        return [render(each, context) for each in value]
    if not isinstance(value, str):
        return value
    if (expression := alone_in(value)) is not None:
        return _evaluate(expression, context)
    return EXPRESSION.sub(lambda match: as_text(_evaluate(match[1], context)), value)


def _evaluate(expression: str, context: Mapping[str, Any]) -> Any:
    try:
        compiled = program(expression)
        used = {name: context[name] for name in compiled.variables() if name in context}
        return keepable(compiled.execute(used), "It")
    except _FAULTS as error:
        raise Invalid(
            "bad_expression",
            f"{{{{ {one_line(expression)} }}}} has no value here ({one_line(str(error))}). "
            "Correct the workflow, and start a new run.",
        ) from None
