"""Where a child works and on which model: as its parent does, unless the parent asks otherwise."""

from dataclasses import dataclass, replace

from apps.agents.models import AgentCard
from apps.core.errors import Invalid, NotFound
from apps.core.text import one_line
from apps.core.validation import shaped
from apps.pools.selectors import pools_granted_by, sandboxed_pools
from apps.profiles import cascade
from apps.profiles.arms import Arm, arm_list
from apps.profiles.selectors import without_alias
from apps.projects.models import Environment
from apps.repos.contract import forges
from apps.repos.mirror import Mirror
from apps.repos.models import Repository
from apps.routing.services import Work
from apps.runner.protocol import OUTSIDE_HARNESS, Checkout
from apps.sessions.dispatch import Place, place_of, work_for
from apps.swarm.ceiling import Ceiling
from apps.swarm.models import Agent, SpawnKey


@dataclass(frozen=True)
class Site:
    place: Place
    test_command: str


def site_under(parent: Agent, ceiling: Ceiling, *, repository: str, pool: str) -> Site:
    """It starts from the commit that a session started from, or for a key, from the base branch."""
    if repository:
        ceiling.require("repositories", [(named := _repository(repository, parent)).location])
    if pool:
        ceiling.require("pools", [pool])
    if parent.key:
        environment = _binding(named, parent.key) if repository else parent.key.environment
        place = _on_the_base_branch(environment, parent.key)
        return Site(_within(ceiling, place, pool), environment.test_command)
    assert parent.session is not None
    place = _within(ceiling, place_of(parent.session), pool)
    return Site(replace(place, checkout=replace(place.checkout, merge="")), parent.test_command)


def _within(ceiling: Ceiling, place: Place, pool: str) -> Place:
    usual = [pool] if pool else place.pools or sandboxed_pools()
    if not (allowed := frozenset(name for name in usual if ceiling.allows("pools", name))):
        ceiling.require("pools", usual)
    return replace(place, pools=allowed)


def _repository(reference: str, parent: Agent) -> Repository:
    known = list(Repository.objects.filter(project_id=parent.project_id))
    if found := [each for each in known if reference in (each.location, each.name)]:
        return found[0]
    raise NotFound(f"repository in this project as {one_line(reference, 100)!r}")


def _binding(repository: Repository, key: SpawnKey) -> Environment:
    if key.environment.repository_id == repository.id:
        return key.environment
    if found := Environment.objects.filter(repository=repository).order_by("created_at").first():
        return found
    raise Invalid("no_environment", f"No environment binds {repository.name}. Bind it first.")


def _on_the_base_branch(environment: Environment, key: SpawnKey) -> Place:
    if (repository := environment.repository) is None:
        raise Invalid("no_repository", f"{environment} binds no repository. Bind one first.")
    forge = forges[repository.forge]
    branch = forge.resolve_base(repository, environment.base_branch)
    if not (tip := forge.fetch(repository, branch)):
        raise Invalid("no_base_branch", f"{repository} has lost {branch}. Restore it.")
    return Place(
        origin=key.id,
        repository=repository,
        pools=pools_granted_by(key.pool),
        budget=key.budget,
        checkout=Checkout(str(Mirror(repository).path), repository.sandbox_path, branch, tip, tip),
        toolchain=environment.toolchain,
        provisions=environment.provisions,
        setup_command=environment.setup_command,
        setup_must_pass=True,
        timeout_seconds=0,
    )


def work_under(
    parent: Agent, ceiling: Ceiling, card: AgentCard, *, harness: str, model: str, command: str
) -> Work:
    """The arms that the cascade gives the card, with the parent's choices, within its ceiling."""
    run_arms = arm_list.validate_python(parent.arms)
    work = work_for(card, parent.project_id, node_arms=(), run_arms=run_arms)
    if card.a2a_url:
        if model or command or harness not in ("", OUTSIDE_HARNESS):
            advice = "Leave out the harness, the model and the command."
            raise Invalid("invalid", f"The card {card.name} stands for an outside agent. {advice}")
        return work
    found = cascade.resolve(work.project_id, work.work_type, work.overrides)
    routing = parent.session.routing if parent.session else None
    usual = list(found.arms) if found else [routing.arm] if routing else []
    if not (usual or harness or model or command):
        return work  # Routing says what is missing.
    alike = [arm for arm in usual if arm.harness == harness] or usual or [Arm()]
    arms = list(dict.fromkeys(_changed(arm, harness, model, command) for arm in alike))
    within = [
        arm
        for arm in arms
        if not arm.profile or ceiling.allows("models", without_alias(arm.profile))
    ]
    if not within:
        ceiling.require("models", [without_alias(arms[0].profile)])
    if found and within == usual:
        return work
    return replace(work, overrides=cascade.Overrides(parent=within))


def _changed(arm: Arm, harness: str, model: str, command: str) -> Arm:
    harness = harness or ("command" if command else arm.harness)
    if command and harness != "command":
        raise Invalid("invalid", "Only the harness `command` takes a command. Leave one out.")
    command = command or (arm.command if harness == "command" else "")
    return shaped({"harness": harness, "profile": model or arm.profile, "command": command}, Arm)
