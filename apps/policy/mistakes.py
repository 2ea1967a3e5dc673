"""What keeps a policy from being published, and where it stands."""

import re
from dataclasses import dataclass
from itertools import accumulate, islice

import cedarpy

from apps.core.text import one_line, storable
from apps.policy.judge import schema
from apps.policy.statements import LONGEST_ASK_SECONDS, Statement, code_in, statements_in

MAX_POLICY_CHARACTERS = 100_000
MAX_NESTING = 50
"""Cedar's parser recurses, and a deep enough policy would overflow its stack."""
MAX_IFS = 100
MAX_OPERATORS = 2000
"""In one rule. Each link of a chain is a level of the tree that Cedar builds."""
_MAX_REPORTED = 20

_OPERATOR = re.compile(r"\|\||&&|[-+*.\[]|\b(?:when|unless)\b")
_LONG_PATH = re.compile(rf"(?:\.\s*+\w++\s*+){{{MAX_NESTING + 1}}}")


@dataclass(frozen=True)
class Mistake:
    line: int
    """On which its rule begins."""
    offset: int
    message: str

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}"


def mistakes_in(text: str, *, for_a_project: bool = False) -> list[Mistake]:
    if len(text) > MAX_POLICY_CHARACTERS:
        return [Mistake(1, 0, f"A policy holds at most {MAX_POLICY_CHARACTERS:,} characters.")]
    of_the_whole = _cedars_objection(text.removeprefix("\ufeff"))

    def objection_to(statement: Statement) -> str:
        # Cedar says what is wrong but not where, so it is asked about one statement at a time.
        cedars = of_the_whole and _cedars_objection(statement.text)
        return cedars or _our_objection(statement, for_a_project=for_a_project)

    objections = ((each, objection_to(each)) for each in statements_in(text))
    found = (Mistake(each.line, each.offset, said) for each, said in objections if said)
    unplaced = [Mistake(1, 0, of_the_whole)] if of_the_whole else []
    return list(islice(found, _MAX_REPORTED)) or unplaced


def _too_deep(code: str) -> str:
    steps = ((character in "([{") - (character in ")]}") for character in code)
    if max(accumulate(steps, lambda depth, step: max(0, depth + step), initial=0)) > MAX_NESTING:
        return f"Brackets are nested more than {MAX_NESTING} deep."
    if _LONG_PATH.search(code):
        return f"Attributes are nested more than {MAX_NESTING} deep."
    for rule in code.split(";"):
        if len(re.findall(r"\bif\b", rule)) > MAX_IFS:
            return f"A rule holds at most {MAX_IFS} `if`s. Split it into several."
        if len(_OPERATOR.findall(rule)) > MAX_OPERATORS:
            return f"A rule holds at most {MAX_OPERATORS:,} operators. Split it, or use a set."
    return ""


def _cedars_objection(text: str) -> str:
    if said := _too_deep(code_in(text := storable(text))):
        return said
    if (result := cedarpy.validate_policies(text, schema())).validation_passed:
        return ""
    said = one_line(str(result.errors[0].error), 300) if result.errors else "It is not valid"
    return re.sub(r"^for policy `\w+`, ", "", said).rstrip(".") + "."


def _our_objection(statement: Statement, *, for_a_project: bool) -> str:
    if statement.is_a_template:
        return "Nothing links a template, so it would never apply. Write the rule out."
    if statement.permits and for_a_project:
        return "A project can only narrow its org's policy. Write this as a `forbid`."
    if "ask" not in statement.annotations:
        return ""
    if statement.permits:
        return "`@ask` goes on a `forbid`, which then holds unless a person allows the call."
    if not statement.ask_seconds:
        return f'Write `@ask`, or give it a time from "1s" to "{LONGEST_ASK_SECONDS // 60}m".'
    return ""
