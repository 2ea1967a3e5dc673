"""Starting a run. It is made whole or not at all, and only if it has what it needs to finish."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from apps.agents.selectors import card_named
from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Invalid, Problem
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.text import digest, inert, one_line
from apps.core.unit import records_refusals, unit
from apps.core.validation import shaped, validate
from apps.memory.services import draw_lot
from apps.orgs.access import Person, require_operator
from apps.pools.models import Pool
from apps.pools.selectors import usable_pool
from apps.profiles import services as profiles
from apps.profiles.arms import Arm, arm_list
from apps.profiles.choices import ModelChoice, adopt_choice, check_choice
from apps.profiles.models import Budget
from apps.profiles.spend import Limit
from apps.projects.access import require_role
from apps.projects.models import DEFAULT_ENVIRONMENT, Environment, Project, Role
from apps.projects.selectors import environment_named, environments_for
from apps.projects.services import create_project_named, save_environment
from apps.repos.contract import forges
from apps.repos.models import Repository
from apps.repos.services import branch_name, save_repository
from apps.routing.services import AllPaused, weigh
from apps.sessions.dispatch import require_callable, work_for
from apps.sessions.services import redact
from apps.tickets.models import Ticket
from apps.tickets.services import file_ticket
from apps.workflows.events import RunCanAdvance
from apps.workflows.language import expressions, source
from apps.workflows.language.actions import Check, Dispatch
from apps.workflows.language.compiler import compile_workflow
from apps.workflows.language.graph import Graph, Start
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.values import as_text
from apps.workflows.models import Deployment, Revision, Run, Slot
from apps.workflows.models.definitions import DEFAULT_BUDGET_USD
from apps.workflows.position import Position


@dataclass(frozen=True)
class Order:
    """A ticket, and how to work on it. What is None is taken from the environment."""

    title: str
    body: str = ""
    repository: str = ""
    project: str = ""
    environment: str = DEFAULT_ENVIRONMENT
    base_branch: str = ""
    setup_command: str | None = None
    test_command: str | None = None
    toolchain: dict[str, Any] | None = None
    model: ModelChoice | None = None
    profile: str = ""
    """A stored one, in place of `model`."""
    harness: str = ""
    agent_command: str = ""
    workflow: str | None = None
    deployed: str = ""
    """The name of a workflow that is deployed to the environment, in place of `workflow`."""
    trigger: str = ""
    inputs: dict[str, Any] = field(default_factory=dict)
    budget_usd: Decimal | None = None
    """By default the deployment's, or else the usual one."""
    budget_tokens: int | None = None
    unsandboxed: bool = False

    @property
    def usd(self) -> Decimal:
        return DEFAULT_BUDGET_USD if self.budget_usd is None else self.budget_usd


@dataclass(frozen=True)
class Vetted:
    """An order about which git and the provider have been asked. Nothing of it is kept yet."""

    order: Order
    workflow: str
    arms: list[Arm]
    base_branch: str
    pool: Pool
    revision: Revision | None = None


@records_refusals
def start_run(order: Order, *, actor: Person) -> Run:
    """File a ticket and start its run."""
    return begin_run(vet(order, actor=actor), actor=actor)


def vet(order: Order, *, actor: Person) -> Vetted:
    deployment = _deployment(order, actor) if order.deployed else None
    revision = deployment.revision if deployment else None
    if deployment and order.budget_usd is None:
        order = replace(order, budget_usd=deployment.budget_usd)
    text = revision.source if revision else _text_of(order.workflow)
    graph = compile_workflow(text)
    order = _as_triggered(order, graph, graph.trigger_for(order.trigger))
    arms = _arms_of(order)
    base_branch = _base_branch_of(order, actor)
    pool = usable_pool(actor, unsandboxed=order.unsandboxed)
    vet_choices(order, actor=actor)
    return Vetted(order, text, arms, base_branch, pool, revision)


def _deployment(order: Order, actor: Person) -> Deployment:
    if order.workflow is not None:
        raise Invalid("invalid", "Give a workflow's text or a deployed one's name, not both.")
    return deployment_named(_known_environment(order, actor), order.deployed)


def deployment_named(environment: Environment | None, name: str) -> Deployment:
    active = environment.deployments.filter(is_active=True) if environment else []
    known = {each.workflow.name: each for each in active}
    if name not in known:
        advice = suggest(name, known, otherwise="Deploy it first.")
        message = f"No workflow `{one_line(name, 100)}` is deployed there. {advice}"
        raise Invalid("not_deployed", message)
    return known[name]


def _as_triggered(order: Order, graph: Graph, trigger: Start) -> Order:
    """With its inputs checked. What its ticket lacks, the trigger says."""
    data = trigger.data_from(order.inputs)
    names = {"trigger": {"id": trigger.id, "data": data}}
    title, body = order.title, order.body
    if not title.strip():
        title = inert(as_text(expressions.render(trigger.config.title, names)))
    if not body.strip():
        body = as_text(expressions.render(trigger.config.body, names)) or body
    if order.deployed and not title.strip():
        title = f"{graph.name}: {trigger.id}"
    return replace(order, title=title, body=body, trigger=trigger.id, inputs=data)


def vet_choices(order: Order, *, actor: Person) -> None:
    if order.model:
        check_choice(order.model, actor=actor)


def configure(order: Order, *, actor: Person) -> Environment:
    """Keep the order's commands in its environment, and its model and arms for its project."""
    environment = _bind(order, actor)
    if order.model:
        adopt_choice(order.model, actor=actor)
    profiles.remember_arms(environment.project_id, _arms_of(order), actor=actor)
    return environment


def what_is_missing(environment: Environment, workflow: str | None) -> list[str]:
    """Why a run could not start in the environment as it is."""
    if environment.repository is None:
        return [f"{environment} binds no repository. Bind one first."]
    try:
        _require_workable(compile_workflow(_text_of(workflow)), environment, [])
    except Problem as problem:
        return [problem.message]
    return []


def _text_of(workflow: str | None) -> str:
    return source.template(source.DEFAULT_TEMPLATE) if workflow is None else workflow


@unit()
def begin_run(vetted: Vetted, *, actor: Person, ticket: Ticket | None = None) -> Run:
    """Start a run on `ticket`, or on a new one in the order's words."""
    order, graph = vetted.order, compile_workflow(vetted.workflow)
    lock_intake()
    environment = configure(order, actor=actor)
    assert environment.repository is not None
    _require_workable(graph, environment, vetted.arms)
    ticket = ticket or file_ticket(
        actor=actor, environment=environment, title=order.title, body=order.body
    )
    draw_lot(ticket, environment.project_id)
    revision = vetted.revision or _revision_of(vetted.workflow, graph)
    limit = Limit(order.usd, order.budget_tokens)
    run = Run(
        project=environment.project,
        ticket=ticket,
        title=one_line(redact(ticket.title[:100_000]), 120) or f"Ticket {ticket.number}",
        revision=revision,
        started_by=actor.membership,
        pool=vetted.pool,
        budget=profiles.set_budget_limit(Budget(), limit, actor=actor),
        arms=arm_list.dump_python(vetted.arms, mode="json"),
        trigger=order.trigger,
        trigger_data=order.inputs,
        environment=environment,
        repository=environment.repository,
        base_branch=vetted.base_branch,
        setup_command=environment.setup_command,
        test_command=environment.test_command,
        toolchain=environment.toolchain,
        provisions=environment.provisions,
        slot=Slot.WANTED,
    )
    run.branch = branch_name(run.title, number=ticket.number, run_id=run.id)
    run.save()
    Position(run, [], 0).open_step(graph.nodes[graph.trigger_for(order.trigger).node])
    audit.append(
        actor,
        "run.started",
        run=run.id,
        ticket=ticket.id,
        workflow=revision.digest,
        pool=vetted.pool.name,
    )
    events.publish(RunCanAdvance(run.id))
    return run


def _revision_of(text: str, graph: Graph) -> Revision:
    defaults = {"name": one_line(graph.name, 100), "source": text}
    return Revision.objects.get_or_create(workflow=None, digest=digest(text), defaults=defaults)[0]


def lock_intake() -> None:
    """Take this before a project's tickets are locked, as every start does."""
    lock_until_commit(f"intake:{require_org_id()}")


def _arms_of(order: Order) -> list[Arm]:
    if not (order.model or order.profile or order.harness or order.agent_command):
        return []
    harness = order.harness or ("command" if order.agent_command else "native")
    profile = order.model.profile_name if order.model else order.profile
    arm = shaped({"harness": harness, "profile": profile, "command": order.agent_command}, Arm)
    if bool(arm.command) != (harness == "command"):
        raise Invalid("invalid", "--harness command and --agent-command go together. Give both.")
    return [arm]


def _known_environment(order: Order, actor: Person) -> Environment | None:
    if bool(order.project) == bool(order.repository):
        raise Invalid(
            "no_repository", "Name either a repository (--repo) or a project (--project)."
        )
    if order.project:
        return environment_named(actor, project=order.project, name=order.environment)
    bound = environments_for(actor).filter(repository__location=order.repository)
    return bound.filter(name=order.environment).order_by("created_at").first()


def _base_branch_of(order: Order, actor: Person) -> str:
    branch = order.base_branch
    if environment := _known_environment(order, actor):
        require_role(actor, environment.project_id, Role.MEMBER, "start a run")
        repository, branch = environment.repository, branch or environment.base_branch
        if repository is None:
            raise Invalid("no_repository", f"{environment} binds no repository. Bind one first.")
    else:
        require_operator(actor, "add a repository")
        if order.environment != DEFAULT_ENVIRONMENT:
            raise Invalid("no_environment", "No environment of that name binds this repository.")
        repository = Repository(location=order.repository)
        validate(repository, exclude=["project"])
    return forges[repository.forge].resolve_base(repository, branch)


def _bind(order: Order, actor: Person) -> Environment:
    """The environment, made on a repository's first use, with the order's commands in it."""
    environment = _known_environment(order, actor)
    changes: dict[str, Any] = {
        name: value
        for name in ("setup_command", "test_command", "toolchain")
        if (value := getattr(order, name)) is not None
    }
    if environment is None:
        repository = Repository(location=order.repository)
        repository.project = create_project_named(repository.name, actor=actor)
        changes["repository"] = save_repository(repository, actor=actor)
        environment = repository.project.environments.get()
    if any(getattr(environment, name) != value for name, value in changes.items()):
        for name, value in changes.items():
            setattr(environment, name, value)
        save_environment(environment, actor=actor)
    return environment


def require_scope(graph: Graph, project: Project) -> None:
    if graph.project not in ("", project.slug):
        message = f"{graph.name} is for the project {one_line(graph.project, 80)}, not {project}."
        raise Invalid("wrong_project", f"{message} Change or remove its metadata.scope.")


def _require_workable(graph: Graph, environment: Environment, arms: list[Arm]) -> None:
    require_scope(graph, environment.project)
    if graph.configs(Check) and not environment.test_command.strip():
        raise Invalid("no_test_command", "There is no test command. Give one with --test CMD.")
    for config in graph.configs(Dispatch):
        card = card_named(config.card)
        require_callable(card, environment.provisions)
        work = work_for(
            card,
            environment.project_id,
            node_arms=config.arms,
            run_arms=arms,
            interactive=config.interactive,
        )
        with suppress(AllPaused):  # The run will wait for the reset.
            weigh(work)
