"""What keeps a policy from being published, and where it stands."""

import re
from dataclasses import dataclass
from itertools import accumulate, islice

import cedarpy

from apps.core.text import one_line, storable
from apps.policy.judge import schema
from apps.policy.statements import LONGEST_ASK_SECONDS, Statement, statements_in

MAX_POLICY_CHARACTERS = 100_000
MAX_NESTING = 50
"""Cedar's parser recurses, and a deep enough policy would overflow its stack."""
_MAX_REPORTED = 20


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


def _cedars_objection(text: str) -> str:
    steps = ((character in "([{") - (character in ")]}") for character in text)
    if max(accumulate(steps, lambda depth, step: max(0, depth + step), initial=0)) > MAX_NESTING:
        return f"Brackets are nested more than {MAX_NESTING} deep."
    if (result := cedarpy.validate_policies(storable(text), schema())).validation_passed:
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
