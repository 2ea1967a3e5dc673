"""Taking a binding back. No more runs start from it, and those under way go on."""

from dataclasses import dataclass

from django.db.models import F

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.integrations import places
from apps.integrations.contract import Place, services
from apps.integrations.models import Binding, Connection
from apps.integrations.wording import Missing, listed
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration
from apps.projects.models import Environment
from apps.projects.services import save_environment
from apps.workflows import intake


@dataclass(frozen=True)
class Tie:
    """A place is an environment's source or, with no binding, its repository."""

    place: Place
    environment: Environment
    binding: Binding | None = None

    def __str__(self) -> str:
        return f"{self.place.name} to {self.environment}"


@dataclass(frozen=True)
class Unbound:
    place: Place
    environment: Environment
    as_source: bool
    as_repository: bool
    warnings: list[str]


def ties_of(connection: Connection) -> list[Tie]:
    bindings = Binding.objects.filter(source__connection=connection)
    hosted = Environment.objects.filter(repository__remote__connection=connection)
    ties = [
        Tie(Place(each.source.key, each.source.name), each.environment, each)
        for each in bindings.select_related("source", "environment__project")
    ]
    for each in hosted.select_related("project").annotate(key=F("repository__remote__key")):
        ties.append(Tie(Place(each.key, each.key), each))
    return sorted(ties, key=str)


@records_refusals
def unbind_place(
    connection: Connection,
    *,
    actor: Person,
    place: str,
    project: str = "",
    environment: str = "",
    as_source: bool = True,
    as_repository: bool = True,
) -> Unbound:
    """Part a place from one environment. The project, its commands and its runs stay."""
    require_org_admin(actor, "remove a binding")
    ties = ties_of(connection)
    keys = _keys_meant(connection, ties, place)
    found = [
        tie
        for tie in ties
        if tie.place.key in keys
        and project in ("", tie.environment.project.slug)
        and environment in ("", tie.environment.name)
        and (as_source if tie.binding else as_repository)
    ]
    if not found:
        raise Missing(
            f"There is no such binding of {one_line(place, 100)}. "
            f"{connection} binds {listed(ties) or 'nothing'}."
        )
    if len({(tie.place.key, tie.environment.id) for tie in found}) > 1:
        raise Invalid(
            "ambiguous_binding",
            f"Several bindings fit: {listed(found)}. "
            "Say which, by its key and with --project or --environment.",
        )
    return _untie(found, actor=actor)


def _keys_meant(connection: Connection, ties: list[Tie], wanted: str) -> set[str]:
    """We keep no alias. Only for one is the service asked, so a broken connection is no bar."""
    found = places.matching((tie.place for tie in ties), wanted)
    if not found and connection.status == "ok":
        found = places.matching(services[connection.service].places(connection), wanted)
    return {place.key for place in found}


def _untie(ties: list[Tie], *, actor: Person) -> Unbound:
    place, environment = ties[0].place, ties[0].environment
    bindings = [tie.binding for tie in ties if tie.binding]
    as_repository, warnings = len(bindings) < len(ties), []
    with unit():
        intake.lock_intake()
        for binding in bindings:
            unbind(binding, actor=actor)
        if as_repository:
            environment.refresh_from_db()
            environment.repository = None
            save_environment(environment, actor=actor)
            if others := listed(each.source for each in environment.bindings.all()):
                warnings.append(f"{environment} now has no repository for {others}. Bind one.")
    return Unbound(place, environment, bool(bindings), as_repository, warnings)


@unit_of_work
def unbind(binding: Binding, *, actor: Person) -> None:
    require_org_admin(actor, "remove a binding")
    delete_configuration(binding, actor=actor)
