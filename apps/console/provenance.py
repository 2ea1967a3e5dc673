"""An entry as the audit explorer shows it: in a line, and with the decisions that led to it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from apps.audit.models import Entry
from apps.audit.search import chain
from apps.core.text import one_line
from apps.orgs.models import Member
from apps.policy.quoting import rules_as_written
from apps.sessions.models import Ruling, Session
from apps.workflows.models import Run

_TELLING = (
    *("action", "rules", "work_type", "card", "harness", "model", "attempted", "code", "kind"),
    *("suite", "outcome", "state", "status", "method", "role", "name", "fields", "node", "answer"),
)
_COMMITS = ("merge_sha", "head_sha", "delivered_sha")
_TONES = {
    "good": ("allowed", "approved", "merged", "carried"),
    "warn": ("rejected", "timeout", "flaked", "asked"),
    "bad": ("denied", "refused", "ungoverned", "broke"),
}


def actors_by_label() -> dict[str, str]:
    people = Member.objects.order_by("user__username").values_list("user", "user__username")
    return {"system": "system"} | {f"user:{key}": name for key, name in people}


@dataclass
class Line:
    entry: Entry
    actors: dict[str, str]

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.entry.time)

    @property
    def actor(self) -> str:
        kind, _, key = self.entry.actor.partition(":")
        return self.actors.get(self.entry.actor, f"{kind} {key[:8]}")

    @property
    def tone(self) -> str:
        data, verb = self.entry.data, self.entry.type.rpartition(".")[2]
        if "failed" in (data.get("outcome"), data.get("state"), data.get("status")):
            return "bad"
        return next((tone for tone, verbs in _TONES.items() if verb in verbs), "")

    @property
    def gist(self) -> str:
        data = self.entry.data
        commits = [data[name][:8] for name in _COMMITS if data.get(name)]
        told = (data[name] for name in _TELLING if data.get(name))
        return one_line(" · ".join([*map(_in_words, told), *commits[:1]]))


def _in_words(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _is_id(text: Any) -> bool:
    try:
        return bool(UUID(str(text)))
    except ValueError:
        return False


def _ids(candidates: Iterable[Any]) -> list[Any]:
    return [each for each in candidates if _is_id(each)]


@dataclass
class Provenance:
    """Candidates, model and digests come from the chain itself. Rows only link and spell out."""

    entry: Entry

    @cached_property
    def session(self) -> Session | None:
        data = self.entry.data
        if self.entry.type == "routing.decided":
            return Session.objects.filter(routing=data["decision"]).first()
        named = _ids([data.get("session"), self.entry.actor.removeprefix("session:")])
        return Session.objects.filter(id__in=named[:1]).first()

    @cached_property
    def run(self) -> Run | None:
        if named := _ids([self.entry.data.get("run")]):
            return Run.objects.filter(id__in=named).first()
        return Run.objects.filter(budget=self.session.budget_id).first() if self.session else None

    @cached_property
    def dispatch(self) -> Entry | None:
        return _about(self.session.id, "session.dispatched") if self.session else None

    @cached_property
    def routing(self) -> Entry | None:
        if self.entry.type == "routing.decided":
            return self.entry
        return self.dispatch and _about(self.dispatch.data["routing"], "routing.decided")

    @property
    def is_ruling(self) -> bool:
        return self.entry.type.startswith("ruling.") and "policy" in self.entry.data

    @cached_property
    def ruling(self) -> Ruling | None:
        """The chain has only a digest of the target."""
        return Ruling.objects.filter(id__in=_ids([self.entry.data.get("ruling")])).first()

    @cached_property
    def rules(self) -> dict[str, str]:
        data = self.entry.data
        revisions = data.get("revisions", {})
        return rules_as_written(data["rules"], revisions=revisions, hashed_as=data["policy"])

    @property
    def as_signed(self) -> str:
        return json.dumps(self.entry.as_exported(), indent=2)


def _about(subject: object, entry_type: str) -> Entry | None:
    """Unordered, or PostgreSQL might walk every entry of the type in order to find it."""
    return next(iter(chain().filter(subject=str(subject), type=entry_type).order_by()), None)
