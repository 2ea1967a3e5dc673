"""Admitting a child. What it may do is worked out here, from its parent's record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from apps.agents.models import AgentCard
from apps.agents.selectors import card_named
from apps.agents.tool_profiles import tools_in
from apps.audit import services as audit
from apps.core.agent_tools import agent_tools
from apps.core.errors import Invalid, Refusal
from apps.core.unit import records_refusals, unit
from apps.memory.code import Tree
from apps.profiles.arms import Arm
from apps.profiles.caps import why_no_more_work
from apps.profiles.models import WorkType
from apps.projects.provisions import reach_of, with_hosts
from apps.routing.services import AllPaused, Unroutable, Work, weigh
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import ToolCall
from apps.runner.tools.names import SHORT_NAMES
from apps.sessions import dispatch
from apps.sessions.remembering import Offer, offer_for
from apps.sessions.selectors import SessionOver
from apps.sessions.services import hold, redact
from apps.swarm import briefing, mailbox, placing, selectors
from apps.swarm.callers import Caller
from apps.swarm.ceiling import Ceiling, Grant, grant_list
from apps.swarm.mailbox import Letter
from apps.swarm.models import Agent, Message
from apps.swarm.requests import ChildRequest
from apps.swarm.roots import free_handle, work_types_under

_STALL_SECONDS = 300


@dataclass(frozen=True)
class Dispatched:
    child: Agent
    notes: list[str]
    """Where the child got less than was asked for it."""


@dataclass(frozen=True)
class Sharing:
    """For a child that works in its parent's tree, and so has no branch and delivers nothing."""

    tool: str
    """The one that its parent called."""
    briefing: str
    seat: Callable[[Agent], None]
    """Called in the unit that admits the child."""


@dataclass(frozen=True)
class _Plan:
    """A request about which git and the policy have been asked. Nothing of it is kept yet."""

    card: AgentCard
    site: placing.Site
    work: Work
    arm: Arm
    """The one that was ruled on."""
    grant: Grant
    notes: list[str]
    background: dict[str, str]
    sharing: Sharing | None
    memory: Offer


@records_refusals
def dispatch_child(
    request: ChildRequest, *, actor: Caller, context_id: str = "", sharing: Sharing | None = None
) -> Dispatched:
    letter = Letter(request.goal, request.message_id, context_id)
    if repeated := _repeat_of(letter, actor):
        return repeated
    _require_room_under(actor.agent)
    try:
        plan = _plan(request, actor, sharing)
        with unit():
            mailbox.lock_agents(actor.agent.project_id)
            return _repeat_of(letter, actor) or _admit(plan, request, letter, actor)
    except AllPaused as paused:
        raise Refusal(
            "rate_limited", f"{paused.fact} Dispatch then, or name another model."
        ) from None


def _repeat_of(letter: Letter, actor: Caller) -> Dispatched | None:
    if (earlier := mailbox.sent_before(actor, letter)) is None:
        return None
    if earlier.kind != Message.Kind.GOAL:
        raise mailbox.IdReused
    return Dispatched(selectors.agents().get(id=earlier.recipient_id), earlier.facts["notes"])


def _require_room_under(parent: Agent) -> None:
    """A key lasts for days, so it gets back the place of each agent that has ended."""
    stored, swarm = selectors.stored_grants(parent.project_id), parent.budget.agents.all()
    line = [parent, *swarm.filter(id__in=parent.ancestors)]
    for elder in line:
        ceiling = Ceiling.under(stored, grant_list.validate_python(elder.grants))
        beneath = swarm.filter(ancestors__contains=[elder.id])
        beneath = beneath.filter(ended_at=None) if elder.key_id else beneath
        if elder is parent:
            ceiling.require_room("depth", used=parent.depth, whose=parent.handle)
            ceiling.require_room("seconds", used=0, whose=parent.handle)
            used = beneath.filter(parent=parent).count()
            ceiling.require_room("children", used=used, whose=parent.handle)
        ceiling.require_room("subtree", used=beneath.count(), whose=elder.handle)
    if reason := why_no_more_work(parent.budget, parent.project_id):
        raise Refusal("budget_exhausted", reason)


def _plan(request: ChildRequest, actor: Caller, sharing: Sharing | None) -> _Plan:
    parent = actor.agent
    ceiling, card = selectors.ceiling_of(parent), _card_for(request, actor)
    tools, notes = _tools_for(request, card, ceiling)
    site = placing.site_under(parent, ceiling, repository=request.repository, pool=request.pool)
    asked = Grant(
        scope="agent",
        depth=None if request.max_depth is None else parent.depth + 1 + request.max_depth,
        children=request.max_children,
        subtree=request.max_subtree,
        seconds=request.timeout_seconds or ceiling.bound("seconds").value,
        tools=tools,
        plugins=frozenset(server.fingerprint for server in card.mcp_servers),
        work_types=work_types_under(card.work_type),
        repositories=frozenset([site.place.repository.location]),
        hosts=_hosts_for(request, card, site.place, ceiling),
        models=None if request.models is None else frozenset(request.models),
        pools=site.place.pools,
    )
    grant, clamped = ceiling.narrowed(asked)
    choices = {"harness": request.harness, "model": request.model, "command": request.command}
    work = placing.work_under(parent, ceiling.and_then(grant), card, **choices)
    arm = _arm_for(work)
    if HARNESSES[arm.harness].needs_command:  # Nothing rules on what a command then does.
        ceiling.and_then(grant).require("tools", ["run"])
    tool = sharing.tool if sharing else "dispatch_child"
    actor.require_allowed(ToolCall("agent.spawn", f"{card.name}/{arm.harness}", tool))
    site = _starting_from(request.start_from, site, parent) if request.start_from else site
    background = briefing.background(site.place, card)
    if sharing:
        background["Your work tree is shared"] = sharing.briefing
    tree = Tree(site.place.repository, site.place.checkout.base)
    memory = offer_for(request.goal, tree=tree, budget=parent.budget)
    return _Plan(card, site, work, arm, grant, notes + clamped, background, sharing, memory)


def _arm_for(work: Work) -> Arm:
    try:
        return weigh(work).arm
    except Unroutable as unroutable:  # Its remedy names flags, which a coordinator does not have.
        advice = "A dispatch can name a `harness`, and a `model` that `a2a_list_agents` lists."
        raise Unroutable(unroutable.code, f"{unroutable.message} {advice}") from None


def _card_for(request: ChildRequest, actor: Caller) -> AgentCard:
    own = actor.session.card if actor.session else None
    if not request.card and own and own.work_type != WorkType.DEVELOPMENT:
        return own
    return card_named(request.card or "implementer")


def _tools_for(
    request: ChildRequest, card: AgentCard, ceiling: Ceiling
) -> tuple[frozenset[str], list[str]]:
    """`finish` goes without saying. A card can do without the swarm's tools and the finer ones."""
    offered = frozenset(card.all_tools) - {"finish"}
    if request.tools is not None:
        named = frozenset(request.tools) - {"finish"}
        ceiling.and_then(Grant(scope=f"card:{card.name}", tools=offered)).require("tools", named)
        return named, []
    spare = {*agent_tools, *tools_in(card.tool_profile)} - SHORT_NAMES.keys()
    lacked = sorted(n for n in offered & spare if not ceiling.allows("tools", n))
    notes = [f"It goes without {', '.join(lacked)}, which are not yours to give."] if lacked else []
    return offered.difference(lacked), notes


def _hosts_for(
    request: ChildRequest, card: AgentCard, place: dispatch.Place, ceiling: Ceiling
) -> frozenset[str]:
    listed = frozenset(reach_of(dict(place.toolchain), dict(place.provisions)).always)
    ceiling = ceiling.and_then(Grant(scope="environment", hosts=listed))
    ceiling.require("hosts", card.a2a_hosts)
    if request.hosts is None:
        return frozenset(host for host in listed if ceiling.allows("hosts", host))
    ceiling.require("hosts", request.hosts)
    if left_out := set(card.a2a_hosts).difference(request.hosts):
        raise Invalid("invalid", f"The card {card.name} calls {min(left_out)}. Add it to `hosts`.")
    return frozenset(request.hosts)


def _starting_from(reference: str, site: placing.Site, parent: Agent) -> placing.Site:
    author, place = selectors.swarm_mate_named(reference, seen_by=parent), site.place
    if not (author.commit and author.session and author.session.repository == place.repository):
        raise Refusal("no_commit", f"{author} has delivered nothing in this repository.")
    base = author.session.context.checkout["base"]
    checkout = replace(place.checkout, commit=author.commit, base=base)
    # That work may be what broke set-up, and the child can repair it.
    return replace(site, place=replace(place, checkout=checkout, setup_must_pass=False))


def _admit(plan: _Plan, request: ChildRequest, letter: Letter, actor: Caller) -> Dispatched:
    parent = actor.agent
    if actor.session and hold(actor.session.id).stop_as:
        raise SessionOver
    actor.require_live()
    _require_room_under(parent)
    child = _child_of(parent, plan, request)
    goal = Message(kind=Message.Kind.GOAL, sender=parent, key=letter.key_from(actor))
    renamed = [f"Its name is {child.name}."] if request.name not in ("", child.name) else []
    goal.text, goal.facts = redact(letter.text), {"notes": plan.notes + renamed}
    task = briefing.task_for(
        child, goal, card=plan.card, tools=plan.grant.tools or (), more=plan.background
    )
    child.session = dispatch.dispatch_agent(
        place=_place_for(child, plan, actor),
        card=plan.card,
        work=replace(plan.work, pinned=True),
        task=replace(task, memory=plan.memory),
        stall_seconds=actor.session.stall_seconds if actor.session else _STALL_SECONDS,
    )
    if child.session.routing and child.session.routing.arm != plan.arm:
        raise Refusal("arms_changed", "The choice of model changed just now. Dispatch again.")
    child.save()
    if plan.sharing:
        plan.sharing.seat(child)
    mailbox.assign(child, goal, actor=actor, context_id=letter.context_id)
    limits: dict[str, Any] = selectors.ceiling_of(child).as_limits().model_dump(mode="json")
    audit.append(
        actor,
        "agent.dispatched",
        agent=child.id,
        parent=parent.id,
        session=child.session_id,
        depth=child.depth,
        ceiling=limits | {"repositories": [plan.site.place.repository.id]},
    )
    return Dispatched(child, goal.facts["notes"])


def _child_of(parent: Agent, plan: _Plan, request: ChildRequest) -> Agent:
    handle = free_handle(
        request.name or plan.card.name, tag=parent.tag, project_id=parent.project_id
    )
    child = Agent(project_id=parent.project_id, budget=parent.budget, handle=handle, parent=parent)
    own = plan.grant.model_copy(update={"scope": f"agent:{handle}"})
    child.ancestors = [*parent.ancestors, parent.id]
    child.grants = [*parent.grants, own.model_dump(mode="json")]
    child.arms, child.test_command = parent.arms, plan.site.test_command
    if plan.sharing:
        return child
    child.branch = request.branch or f"swarm/{child.name}"
    if parent.budget.agents.filter(branch=child.branch).exists():
        raise Refusal("branch_taken", f"Another agent has the branch {child.branch}. Name another.")
    develops = plan.card.work_type == WorkType.DEVELOPMENT
    child.must_pass_tests = develops and request.test and bool(child.test_command.strip())
    if request.hand_to:
        if not develops:
            raise Invalid("invalid", f"The card {plan.card.name} delivers no branch to hand on.")
        child.hands_to = selectors.swarm_mate_named(request.hand_to, seen_by=parent)
        mailbox.require_mailbox(child.hands_to)
    return child


def _place_for(child: Agent, plan: _Plan, actor: Caller) -> dispatch.Place:
    place = plan.site.place
    assert plan.grant.seconds is not None
    if plan.sharing and actor.session:
        beside = actor.session
        place = replace(place, pools=frozenset([beside.pool.name]), machine_id=beside.machine_id)
    return replace(
        place,
        origin=child.id,
        parent_id=actor.session.id if actor.session else None,
        depth=child.depth,
        checkout=replace(place.checkout, branch=child.branch or place.checkout.branch),
        provisions=with_hosts(place.provisions, plan.grant.hosts or ()),
        timeout_seconds=plan.grant.seconds,
    )
