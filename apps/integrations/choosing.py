"""Which repository a ticket is for: by its team's rules, or by a person's answer."""

import re
from collections.abc import Iterable, Sequence

from apps.integrations.contract import IssueState
from apps.integrations.models import Binding


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def candidates(bindings: Sequence[Binding], state: IssueState) -> list[Binding]:
    """Those whose rule matches, else those with no rule, else all. Exactly one is a choice."""
    matching = [
        binding
        for binding in bindings
        if _folded(binding.labels) & _folded(state.labels)
        or _folded(binding.components) & _folded(state.components)
    ]
    return matching or [each for each in bindings if not each.has_rule] or list(bindings)


def is_settled(found: Sequence[Binding], state: IssueState) -> bool:
    """A lone binding whose rule does not match is still a question."""
    if len(found) != 1:
        return False
    rules = _folded(found[0].labels), _folded(found[0].components)
    met = rules[0] & _folded(state.labels) or rules[1] & _folded(state.components)
    return bool(met) or not found[0].has_rule


def named_in(text: str, bindings: Sequence[Binding]) -> Binding | None:
    """The one that a reply names, in full or by its repository."""
    words = {word.strip("./").casefold() for word in re.findall(r"(?<![@\w./-])[\w./-]+", text)}

    def short_name(binding: Binding) -> str:
        repository = binding.environment.repository
        return repository.name if repository else ""

    for name_of in (lambda binding: str(binding.environment), short_name):
        named = [each for each in bindings if name_of(each).casefold() in words - {""}]
        if named:
            return named[0] if len(named) == 1 else None
    return None


def menu(bindings: Sequence[Binding]) -> str:
    environments = sorted((each.environment for each in bindings), key=str)
    return "\n".join(
        f"{each}  ({each.repository.name})" if each.repository else str(each)
        for each in environments
    )
