"""Admission: route a piece of work and queue a session for it."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any
from uuid import UUID

from apps.agents.models import AgentCard
from apps.agents.selectors import a2a_token_of
from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.pools.contract import providers
from apps.pools.selectors import pools_in_reach
from apps.profiles.arms import Arm, OutsideArm
from apps.profiles.cascade import Overrides
from apps.profiles.models import Budget
from apps.profiles.selectors import access_for
from apps.profiles.tiers import arms_for_role
from apps.projects.provisions import reach_of
from apps.repos.models import Repository
from apps.routing.placement import Needs, Placement, placement_for
from apps.routing.services import Unroutable, Work, route
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import Checkout
from apps.runner.redaction import SHORTEST_SECRET
from apps.sessions.events import SessionQueued
from apps.sessions.models import Context, Session
from apps.sessions.remembering import Offer, brief


@dataclass(frozen=True)
class Place:
    """Where a session works, on which commit, and at whose expense."""

    origin: UUID
    repository: Repository
    pools: frozenset[str] | None
    """Those that it is granted. None leaves the choice to placement."""
    budget: Budget
    checkout: Checkout
    toolchain: Mapping[str, Any]
    provisions: Mapping[str, Any]
    setup_command: str
    setup_must_pass: bool
    timeout_seconds: int
    parent_id: UUID | None = None
    depth: int = 0
    machine_id: UUID | None = None
    """Set if it works in another session's tree there."""


@dataclass(frozen=True)
class Task:
    prompt: str
    attempt: int
    attachments: Mapping[str, str] = field(default_factory=dict)
    commit_message: str = ""
    tools: list[str] | None = None
    """If it is to have fewer than its card's."""
    memory: Offer = field(default_factory=Offer)


def pools_granted_to(session: Session) -> frozenset[str]:
    """Whatever its own card needs, those that it may send its children to."""
    if session.placement is None:
        return frozenset([session.pool.name])
    placement = Placement.model_validate(session.placement)
    usable = (each.pool for each in placement.options if each.is_sandboxed or not each.excluded)
    return placement.needs.granted or frozenset([*usable, session.pool.name])


def place_of(session: Session) -> Place:
    context = session.context
    return Place(
        origin=session.origin,
        repository=session.repository,
        pools=pools_granted_to(session),
        budget=session.budget,
        checkout=Checkout(**context.checkout),
        toolchain=context.toolchain,
        provisions=context.provisions,
        setup_command=context.setup_command,
        setup_must_pass=context.setup_must_pass,
        timeout_seconds=session.timeout_seconds,
        parent_id=session.parent_id,
        depth=session.depth,
    )


def work_for(
    card: AgentCard,
    project_id: UUID,
    *,
    node_arms: Sequence[Arm],
    run_arms: Sequence[Arm],
    failed_arms: Collection[Arm] = (),
    interactive: bool = False,
) -> Work:
    if card.runtime == AgentCard.Runtime.CLOUD and not any(
        providers[pool.provider].runtime == card.runtime for pool in pools_in_reach()
    ):
        said = f"The card {card} needs a cloud pool, and there is none."
        raise Unroutable("no_pool", f"{said} Add one, or set the card's runtime to `any`.")
    card_arms = [Arm(profile=card.profile)] if card.profile else arms_for_role(card.name)
    overrides = Overrides(node=node_arms, run=run_arms, card=card_arms)
    if card.a2a_url:
        overrides = Overrides(card=[OutsideArm()])
    return Work(
        project_id,
        card.work_type,
        overrides,
        bool(card.mcp_servers),
        failed_arms,
        needs_a_terminal=interactive,
    )


def require_callable(card: AgentCard, provisions: Mapping[str, Any]) -> None:
    """If the card stands for an outside agent, a session needs its host and its token."""
    for host in card.a2a_hosts:
        if host not in reach_of({}, dict(provisions)).always:
            raise Unroutable(
                "host_not_listed",
                f"The card {card} calls {host}, which the environment does not list. "
                "Add it to the environment's hosts, and start a new run.",
            )
    if a2a_token_of(card) is None:
        raise Unroutable(
            "no_secret",
            f"The card {card} needs a bearer token in the secret {card.a2a_secret_name}. "
            f"Store one, of {SHORTEST_SECRET} characters or more and with no spaces.",
        )


@unit_of_work
def dispatch_agent(
    *, place: Place, card: AgentCard, work: Work, task: Task, stall_seconds: int
) -> Session:
    require_callable(card, place.provisions)
    decision = route(work)
    arm = decision.arm
    access = access_for(arm)
    session = Session(
        card=card,
        routing=decision,
        work_type=card.work_type,
        attempt=task.attempt,
        harness=arm.harness,
        ruled_on=HARNESSES[arm.harness].ruled_on,
        model=access.model_dump(mode="json") if access else None,
        command=arm.command,
        interactive=work.needs_a_terminal,
        granted_tools=task.tools,
        stall_seconds=stall_seconds,
    )
    context = Context(
        instructions=card.instructions,
        prompt=task.prompt,
        attachments=task.attachments,
        commit_message=task.commit_message,
    )
    return _queue(session, context, place, task.memory)


@unit_of_work
def dispatch_check(*, place: Place, command: str) -> Session:
    """Run a command on a commit. Its exit code is the verdict, and no agent is involved."""
    return _queue(Session(command=command), Context(), place, Offer())


def _needs_of(session: Session, place: Place) -> Needs:
    return Needs(
        work_type=session.work_type,
        harness=session.harness,
        runtime=session.card.runtime if session.card else AgentCard.Runtime.ANY,
        granted=place.pools,
        borrows_from_host=bool(place.toolchain.get("paths") or place.toolchain.get("dependencies")),
        shares_its_tree="spawn_subtask" in session.tools,
        machine=place.machine_id,
    )


def _queue(session: Session, context: Context, place: Place, memory: Offer) -> Session:
    session.project_id = place.repository.project_id
    session.origin = place.origin
    session.parent_id, session.depth = place.parent_id, place.depth
    session.repository = place.repository
    placement = placement_for(session.project_id, _needs_of(session, place))
    session.placement = placement.model_dump(mode="json")
    session.pool_id, session.sandboxed = placement.open[0].id, placement.open[0].is_sandboxed
    session.budget = place.budget
    session.timeout_seconds = place.timeout_seconds
    session.save()

    context.session = session
    context.checkout = asdict(place.checkout)
    context.toolchain = place.toolchain
    context.provisions = place.provisions
    context.setup_command = place.setup_command
    context.setup_must_pass = place.setup_must_pass
    brief(session, context, memory)
    context.save()

    envelope = json.dumps([context.instructions, context.prompt, context.attachments])
    audit.append(
        SYSTEM,
        "session.dispatched",
        session=session.id,
        origin=session.origin,
        card=str(session.card) if session.card else None,
        routing=session.routing_id,
        harness=session.harness,
        model=session.model and session.model["model"],
        command=session.command and digest(session.command),
        prompt=digest(envelope),
        commit=place.checkout.commit,
        sandboxed=session.sandboxed,
    )
    events.publish(SessionQueued(session.pool_id))
    return session
