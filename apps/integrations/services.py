"""Binding a service's teams and repositories to environments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from urllib.parse import urlsplit

from django.conf import settings

from apps.core.errors import Invalid, Problem, Refusal
from apps.core.text import one_line
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.integrations import hosted_tracker, pulls
from apps.integrations.connections import poll_now, require_installed
from apps.integrations.contract import Hosting, Place, Service, services
from apps.integrations.models import Binding, Connection, Remote, Source
from apps.integrations.ordering import graph_hearing, workflow_of
from apps.integrations.places import place_named
from apps.integrations.wording import Missing, listed
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import save_configuration
from apps.projects.models import Environment, Project
from apps.projects.services import create_project_named, save_environment, save_project
from apps.repos.models import Repository
from apps.workflows import intake
from apps.workflows.intake import Order

USUAL_CONCURRENCY = 4
_LOOPBACK = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class Wish:
    """How a place is to be bound. What is None stays as it is."""

    place: str
    order: Order
    """The project and the environment, and the commands and the model that they are to have."""
    as_repository: bool = True
    as_source: bool = True
    label: str | None = None
    statuses: dict[str, str] | None = None
    labels: Sequence[str] | None = None
    components: Sequence[str] | None = None
    budget_usd: Decimal | None = None
    concurrency: int | None = None


@dataclass(frozen=True)
class Bound:
    place: Place
    environment: Environment
    binding: Binding | None
    obstacles: list[str]
    """The repository's rules that could hold a merge up."""
    warnings: list[str]


@records_refusals
def bind(connection: Connection, wish: Wish, *, actor: Person) -> Bound:
    """Make a repository an environment's, or send a team's tickets there, or both."""
    require_org_admin(actor, "bind a service")
    service = services[connection.service]
    require_installed(connection)
    _require_sense(wish, service)
    place = place_named(connection, wish.place)
    remote = Remote(connection=connection, key=place.key)
    hosting = _look_over(remote) if service.forge and wish.as_repository else None
    if wish.statuses:
        _require_statuses(Source(connection=connection, key=place.key), wish.statuses)
    intake.vet_choices(wish.order, actor=actor)
    with unit():
        intake.lock_intake()
        environment = _environment_for(
            wish.order, place, connection, may_create=bool(hosting), actor=actor
        )
        before = environment.repository
        if hosting:
            _adopt_repository(environment, remote, hosting, actor)
        named = replace(wish.order, project=environment.project.slug)
        environment = intake.configure(named, actor=actor)
        binding = (
            _bind_source(connection, place, environment, wish, actor) if wish.as_source else None
        )
        _set_concurrency(environment.project, wish, service, actor)
        poll_now(connection, actor=actor)
    warnings = list(_surprises(remote, environment, wish, repository_before=before))
    warnings += _subscribe(binding.source) if binding else []
    if service.signals and binding:
        warnings += intake.what_is_missing(environment, workflow_of(binding))
    return Bound(place, environment, binding, remote.obstacles, warnings)


def _require_sense(wish: Wish, service: Service) -> None:
    """What would be dropped without a word is refused."""
    of_tickets = (wish.label, wish.statuses, wish.components)
    of_runs = (wish.labels, wish.order.workflow, wish.order.deployed, wish.budget_usd)
    of_a_source = (*of_tickets, *of_runs)
    if not wish.as_source and not (service.forge and wish.as_repository):
        raise Invalid("invalid", "That would bind nothing. Leave --no-issues out.")
    if not wish.as_source and any(of_a_source):
        raise Invalid(
            "invalid",
            "Labels, components, statuses, a workflow and a budget go with the issues. "
            "Give them when you bind the tracker.",
        )
    if not service.starts_runs and any(of_runs):
        raise Invalid(
            "invalid",
            f"{service.title} starts no runs. "
            "Leave --when-label, --workflow, --deployed and --budget out.",
        )
    if not service.tracker and any(of_tickets):
        raise Invalid(
            "invalid",
            f"{service.title} is no tracker. Leave --label, --status and --when-component out.",
        )


def _look_over(remote: Remote) -> Hosting:
    adapter = pulls.adapter_of(remote)
    hosting = adapter.describe()
    if urlsplit(hosting.clone_url).scheme not in ("http", "https"):
        raise Invalid("no_repository", f"{remote} offers no HTTP address. Turn git over HTTP on.")
    remote.obstacles = adapter.obstacles(hosting.default_branch)
    return hosting


def _environment_for(
    order: Order, place: Place, connection: Connection, *, may_create: bool, actor: Person
) -> Environment:
    projects = Project.objects.filter(org_id=connection.org_id)
    if order.project:
        project = projects.filter(slug=order.project).first()
    else:
        by_repository = projects.filter(
            repositories__remote__in=connection.remotes.filter(key=place.key)
        )
        sources = connection.sources.filter(key=place.key)
        known = list({*by_repository, *projects.filter(environments__bindings__source__in=sources)})
        if len(known) > 1 or not (known or may_create):
            raise Invalid("no_project", f"Say which project {place.name} is for, with --project.")
        project = (
            known[0] if known else create_project_named(place.key.rpartition("/")[2], actor=actor)
        )
    if project is None and may_create:
        project = save_project(Project(name=order.project, slug=order.project), actor=actor)
    if project is None:
        known_ones = listed(projects.values_list("slug", flat=True))
        advice = f"Use one of: {known_ones}." if known_ones else "Bind a repository first."
        raise Missing(f"There is no such project ({one_line(order.project, 80)}). {advice}")
    environment = project.environments.filter(name=order.environment).first()
    if environment is None and not may_create:
        raise Missing(
            f"There is no such environment ({project}/{one_line(order.environment, 50)}). "
            f"Use one of: {listed(each.name for each in project.environments.all())}."
        )
    return environment or save_environment(
        Environment(project=project, name=order.environment), actor=actor
    )


def _adopt_repository(
    environment: Environment, remote: Remote, hosting: Hosting, actor: Person
) -> None:
    """Git reaches it with the org's own token, so this takes no operator, as a path would."""
    held = Remote.objects.filter(repository=environment.repository).first()
    if held and held.key != remote.key:
        raise Refusal(
            "in_use",
            f"{environment} works on {held}. Give {remote} another --environment or --project, "
            f"or first run --unbind {held}.",
        )
    fields = {"forge": remote.connection.service, "location": hosting.clone_url}
    repository = environment.project.repositories.filter(**fields).first()
    repository = repository or save_configuration(
        Repository(project=environment.project, **fields), actor=actor
    )
    stored = Remote.objects.filter(repository=repository).first() or Remote(repository=repository)
    stored.connection, stored.key = remote.connection, remote.key
    stored.obstacles = remote.obstacles
    save_configuration(stored, actor=actor)
    environment.repository = repository
    save_environment(environment, actor=actor)


def _bind_source(
    connection: Connection, place: Place, environment: Environment, wish: Wish, actor: Person
) -> Binding:
    source = connection.sources.filter(key=place.key).first()
    source = source or Source(connection=connection, key=place.key)
    source.name = one_line(place.name, 300)
    source.label = wish.label or source.label
    source.statuses = source.statuses | (wish.statuses or {})
    save_configuration(source, actor=actor)
    binding = source.bindings.filter(environment=environment).first()
    binding = binding or Binding(source=source, environment=environment)
    binding.bound_by = actor.member or binding.bound_by
    wanted = {
        "labels": wish.labels,
        "components": wish.components,
        "budget_usd": wish.budget_usd,
    }
    for name, value in wanted.items():
        if value is not None:
            setattr(binding, name, value)
    if wish.order.workflow is not None or wish.order.deployed:  # Either replaces the other.
        binding.workflow, binding.deployed = wish.order.workflow or "", wish.order.deployed
    return save_binding(binding, actor=actor)


def _set_concurrency(project: Project, wish: Wish, service: Service, actor: Person) -> None:
    """A tracker can hand over a whole backlog at once, and with no limit priority means nothing."""
    if wish.concurrency is not None:
        project.concurrency = wish.concurrency
    elif project.concurrency is None and service.tracker and wish.as_source:
        project.concurrency = USUAL_CONCURRENCY
    save_project(project, actor=actor)


def _surprises(
    remote: Remote, environment: Environment, wish: Wish, *, repository_before: Repository | None
) -> Iterator[str]:
    connection = remote.connection
    if repository_before not in (None, environment.repository):
        yield f"Until now, {environment} worked on {repository_before}."
    same_place = Binding.objects.filter(
        source__key=remote.key, source__connection__url=connection.url
    )
    if not wish.as_source:
        if same_place.filter(source__connection=connection, environment=environment).exists():
            yield f"Its issues still start runs. Stop that with --unbind {remote} --no-repository."
    elif twins := listed(
        each.source.connection for each in same_place.exclude(source__connection=connection)
    ):
        yield f"It is bound through {twins} too, so its events count twice. Unbind one."


def _subscribe(source: Source) -> list[str]:
    ours, theirs = (
        urlsplit(url).hostname for url in (settings.RENSEI_PUBLIC_URL, source.connection.url)
    )
    if ours in _LOOPBACK and theirs not in _LOOPBACK:
        return []
    try:
        services[source.connection.service].subscribe(source)
    except Problem as problem:
        return [f"No webhook was added, so it is only polled. {problem.message}"]
    return []


def _require_statuses(source: Source, statuses: dict[str, str]) -> None:
    if (names := hosted_tracker.adapter_of(source.connection).statuses(source)) is None:
        return
    for status in filter(None, statuses.values()):
        if status.casefold() not in map(str.casefold, names):
            raise Invalid(
                "unknown_status",
                f"There is no status {one_line(status, 60)}. Use one of: {', '.join(names[:30])}.",
            )


@unit_of_work
def save_source(source: Source, *, actor: Person) -> Source:
    require_org_admin(actor, "change a source")
    return save_configuration(source, actor=actor)


@unit_of_work
def save_binding(binding: Binding, *, actor: Person) -> Binding:
    require_org_admin(actor, "change a binding")
    if binding.workflow and binding.deployed:
        raise Invalid("invalid", "Give a workflow's text or a deployed one's name, not both.")
    graph_hearing(binding, *services[binding.source.connection.service].signals)
    return save_configuration(binding, actor=actor)
