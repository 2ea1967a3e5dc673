"""What a session is given from its project's memory, as far as the policy lets it read."""

from dataclasses import dataclass, field
from functools import cache
from uuid import UUID

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.text import digest
from apps.memory import notes
from apps.memory.code import Tree
from apps.memory.models import Observation, Recollection
from apps.memory.recall import Found, recall
from apps.memory.selectors import is_held_out, settings_of
from apps.orgs.selectors import secret_values
from apps.policy.judge import judge
from apps.policy.selectors import policy_in_force
from apps.policy.vocabulary import Caller
from apps.profiles.models import Budget
from apps.runner.protocol import ToolCall
from apps.runner.redaction import Redactor
from apps.sessions.models import Context, Session
from apps.sessions.selectors import as_caller

MEMORY_TOOLS = ("recall_memory", "remember")


@dataclass(frozen=True)
class Offer:
    """What memory has for a session that is yet to be made."""

    found: Found = field(default_factory=Found)
    budget_tokens: int = 0
    is_off: bool = False
    is_held_out: bool = False


def call_for(action: str, observation: Observation, *, tool: str = "") -> ToolCall:
    return ToolCall(action, f"{observation.source}/{observation.kind}", tool)


def offer_for(work: str, *, tree: Tree, budget: Budget) -> Offer:
    """This calls git and the embedder, so it comes before the unit that dispatches."""
    project_id, run = tree.repository.project_id, getattr(budget, "run", None)
    if not (chosen := settings_of(project_id)).is_on:
        return Offer(is_off=True)
    if run and is_held_out(run.ticket_id):
        return Offer(is_held_out=True)
    # What was said in this run is in its prompts already.
    found = recall(project_id, work, tree=tree, with_pinned=True, apart_from_run=run and run.id)
    return Offer(found, chosen.budget_tokens)


def brief(session: Session, context: Context, offer: Offer) -> None:
    """Call this before the context is saved, so that the notes are in the prompt's digest."""
    if offer.is_off or offer.is_held_out:
        session.granted_tools = [tool for tool in session.tools if tool not in MEMORY_TOOLS]
        session.save(update_fields=["granted_tools"])
    if offer.is_held_out:
        Recollection.objects.create(
            project_id=session.project_id, session_id=session.id, is_held_out=True
        )
    if offer.found.observations:
        caller = as_caller(session, context.toolchain, context.provisions)
        if text := give(offer.found, to=caller, budget=offer.budget_tokens):
            context.prompt += f"\n\n{text}"


def give(found: Found, *, to: Caller, budget: int, query: str = "") -> str:
    """The notes, once they are on record. No person is asked here: an `@ask` keeps one back."""
    policy, redact = policy_in_force(UUID(to.project_id)), Redactor(secret_values())
    tool = "recall_memory" if query else ""

    @cache
    def allows(call: ToolCall) -> bool:
        return judge(to, call, policy=policy, during_setup=False).allowed

    allowed = [o for o in found.observations if allows(call_for("memory.read", o, tool=tool))]
    given = notes.within(budget, allowed, redact=redact)
    record = Recollection.objects.create(
        project_id=to.project_id,
        session_id=to.session_id,
        query=query,
        observations=[str(each.id) for each in given.observations],
        tokens=notes.tokens_in(given.text),
        denied=len(found.observations) - len(allowed),
        used_vectors=found.used_vectors,
    )
    audit.append(
        SYSTEM,
        "memory.recalled",
        session=to.session_id,
        observations=record.observations,
        denied=record.denied,
        notes=digest(given.text),
        policy=policy.hash,
    )
    return given.text
