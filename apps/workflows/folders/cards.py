"""A stored card is whole. Its file may say only what it adds to the card that it extends."""

from contextlib import suppress
from copy import copy
from graphlib import CycleError, TopologicalSorter

from django.db.models import QuerySet

from apps.agents.models import AgentCard
from apps.agents.selectors import card_named, latest_cards
from apps.agents.services import make_whole, publish_card
from apps.core.errors import Invalid
from apps.workflows.folders.documents import Document, Folder
from apps.workflows.folders.layout import Kind
from apps.workflows.folders.rows import Fields, as_yaml, fields_of, row_in
from apps.workflows.folders.sync import Sync, Thing

EXTENDS = "extends"


def own_cards() -> QuerySet[AgentCard]:
    return latest_cards().exclude(org=None)


def apply_cards(sync: Sync) -> set[str]:
    """Returns the names of those with a mistake, or that lean on something that has one."""
    documents = {each.name: each for each in sync.folder.of(Kind.CARD)}
    written = {name: row_in(each, AgentCard, EXTENDS) for name, each in documents.items()}
    parents = {name: named.get(EXTENDS, "") for name, (_, named) in written.items()}
    stored = {each.name: each for each in own_cards()}
    doubtful: set[str] = set()
    for name in _parents_first(parents, documents):
        card, document = written[name][0], documents[name]
        if document.is_sound and name_in(parents[name]) not in doubtful:
            _apply(sync, document, card, parents[name], stored.get(name))
        leans_on_one = name_in(parents[name]) in doubtful or _has_bad_profile(card, sync.folder)
        if leans_on_one or not document.is_sound:
            doubtful.add(name)
    sync.left_alone += [Thing(Kind.CARD, name) for name in stored.keys() - documents.keys()]
    return doubtful


def name_in(reference: str) -> str:
    return reference.partition("@")[0]


def _has_bad_profile(card: AgentCard, folder: Folder) -> bool:
    profile = folder.find(Kind.PROFILE, card.profile)
    return profile is not None and not profile.is_sound


def _parents_first(parents: dict[str, str], documents: dict[str, Document]) -> list[str]:
    needs = {
        name: {name_in(parent)} & (parents.keys() - {name}) for name, parent in parents.items()
    }
    while True:
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            circle = error.args[1][::-1]
            message = f"Cards extend one another in a circle: {' extends '.join(circle)}."
            for name in circle[1:]:
                documents[name].report((EXTENDS,), "endless_cycle", message, "Remove one link.")
                needs[name] = set()


def _apply(
    sync: Sync, document: Document, card: AgentCard, parent: str, stored: AgentCard | None
) -> None:
    with sync.attempt(document, (EXTENDS,)):
        card.extends = _parent_of(card.name, parent)
    if not document.is_sound:
        return
    with sync.attempt(document):
        old, new = fields_of(stored) if stored else {}, _whole(card)
        if old != new:
            publish_card(card, actor=sync.actor)
            sync.check_for_secrets(document)
            thing, detail = Thing(Kind.CARD, card.name), f"version {card.version}"
            sync.note("save", thing, detail, old=as_yaml(old), new=as_yaml(new))


def _parent_of(name: str, reference: str) -> AgentCard | None:
    """A card that extends its own name extends the built-in one, or it would grow each time."""
    if name_in(reference) != name:
        return card_named(reference) if reference else None
    built_in = AgentCard.objects.filter(org=None, name=reference).order_by("version").last()
    if built_in is None:
        raise Invalid("unknown_card", f"No built-in card is named {reference}. Extend another.")
    return built_in


def _whole(card: AgentCard) -> Fields:
    make_whole(whole := copy(card))
    return fields_of(whole)


def _adds_up_to(card: AgentCard, part: AgentCard, parent: str) -> bool:
    with suppress(Invalid):
        part.extends = _parent_of(card.name, parent)
        return _whole(part) == fields_of(card)
    return False


def card_file(card: AgentCard, written: Document | None) -> str:
    """The file that is there, comments and all, if it says the same."""
    if written:
        part, named = row_in(written, AgentCard, EXTENDS)
        if written.is_sound and _adds_up_to(card, part, named[EXTENDS]):
            return written.text
    if (parent := card.extends) and _is_current(parent, of=card):
        additions = _additions(card, parent)
        if _adds_up_to(card, AgentCard(**additions), parent.name):
            return as_yaml({"name": card.name, EXTENDS: parent.name} | additions)
    return as_yaml(fields_of(card))


def _is_current(parent: AgentCard, *, of: AgentCard) -> bool:
    with suppress(Invalid):
        return _parent_of(of.name, parent.name) == parent
    return False


def _additions(card: AgentCard, parent: AgentCard) -> Fields:
    inherited = fields_of(parent)
    own = {name: value for name, value in fields_of(card).items() if value != inherited.get(name)}
    own |= {
        "name": card.name,
        "system_prompt": card.system_prompt.removeprefix(parent.system_prompt.strip()).lstrip("\n"),
        "tools": [each for each in card.tools if each not in parent.tools],
        "plugins": [each for each in card.plugins if each not in parent.plugins],
    }
    return {name: value for name, value in own.items() if value}
