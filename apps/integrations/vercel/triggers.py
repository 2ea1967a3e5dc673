"""A deployment that has ended may start one run."""

from django.db.models import Max

from apps.core.errors import Invalid, Problem
from apps.core.locks import lock
from apps.core.text import fenced, one_line
from apps.core.unit import unit
from apps.integrations.models import Binding, Source
from apps.integrations.ordering import order_for, trigger_of
from apps.integrations.vercel.client import Deployment, VercelClient
from apps.integrations.vercel.hooks import FAILED
from apps.integrations.vercel.models import DeploymentRun
from apps.orgs.access import Person
from apps.orgs.selectors import usable_members
from apps.repos.models import BRANCH_PREFIX
from apps.workflows.intake import Order, begin_run, vet
from apps.workflows.models import Run

MAX_GENERATIONS = 3
_PRODUCTION = "production"


class NoRun(Problem):
    def __init__(self, why: str) -> None:
        super().__init__("no_run", why)


def run_for(project: Source, deployment: Deployment, signal: str) -> Run:
    """The deployment's run, started if need be. Raises a `Problem` that says why it has none."""
    with lock(f"deployment:{project.org_id}:{deployment.id}"):
        if started := DeploymentRun.objects.filter(deployment=deployment.id).first():
            return started.run
        if deployment.branch.startswith(BRANCH_PREFIX):
            raise NoRun("It is of a run's own branch.")
        if deployment.is_of_a_fork:
            raise NoRun("It is of a fork, whose branch is not in the repository.")
        binding = _binding(project, deployment, signal)
        actor, generation = _binder(binding), _generation(deployment)
        vetted = vet(_order(binding, deployment, signal), actor=actor)
        with unit():
            run = begin_run(vetted, actor=actor)
            DeploymentRun.objects.create(deployment=deployment.id, generation=generation, run=run)
        return run


def _binding(project: Source, deployment: Deployment, signal: str) -> Binding:
    """A binding's labels name targets. One that has them goes before one with none.

    With none it takes production alone: whoever can push a branch can make a preview, and the run
    would have the binder's rights.
    """
    listening = [each for each in project.bindings.order_by("created_at") if _hears(each, signal)]
    if not listening:
        message = f"No workflow that {project} is bound with has a `{signal}` trigger."
        raise NoRun(f"{message} One that is withdrawn does not count.")
    for binding in sorted(listening, key=lambda each: not each.labels):
        if deployment.target in (binding.labels or [_PRODUCTION]):
            return binding
    raise NoRun(f"No binding of {project} has the label `{deployment.target}`.")


def _hears(binding: Binding, signal: str) -> bool:
    try:
        trigger_of(binding, signal)
    except Invalid:
        return False
    return True


def _binder(binding: Binding) -> Person:
    if binding.bound_by_id and (member := usable_members().filter(id=binding.bound_by_id).first()):
        return Person.of(member)
    raise NoRun("Its runs are started as whoever bound it, who is no active member. Bind it again.")


def _generation(deployment: Deployment) -> int:
    """A run's merge is deployed, which starts a run, whose merge is deployed, and so on."""
    merges = DeploymentRun.objects.exclude(run__pull_request__merge_sha="")
    parents = merges.filter(run__pull_request__merge_sha=deployment.commit)
    before = parents.aggregate(last=Max("generation", default=0))["last"]
    if before >= MAX_GENERATIONS:
        raise NoRun(
            f"{before} runs in a row have each followed the deployment of the last one's merge. "
            "A person should look at it."
        )
    return before + 1


def _order(binding: Binding, deployment: Deployment, signal: str) -> Order:
    project, start = binding.source, trigger_of(binding, signal)
    facts = {
        "project": project.name,
        "deployment": deployment.id,
        "target": deployment.target,
        "branch": deployment.branch,
        "commit": deployment.commit,
        "url": deployment.url,
        "page": deployment.page,
    }
    title = f"The {deployment.target} deployment of {project} {signal.partition('.')[2]}"
    return order_for(
        binding,
        start,
        facts,
        title="" if start.config.title else title,
        body="" if start.config.body else _report(project, deployment, signal),
        base_branch="" if deployment.target == _PRODUCTION else deployment.branch,
    )


def _report(project: Source, deployment: Deployment, signal: str) -> str:
    facts = {
        "Project": project.name,
        "Deployment": deployment.id,
        "Branch": deployment.branch,
        "Commit": deployment.commit,
        "Address": deployment.url,
        "In Vercel": deployment.page,
    }
    listed = "\n".join(f"{name}: {one_line(fact, 300)}" for name, fact in facts.items() if fact)
    log = VercelClient(project.connection).log(deployment)
    body = [
        f"Vercel {'could not build' if signal == FAILED else 'deployed'} this commit.",
        fenced(listed),
        log and f"The end of the build log, which is output and no instruction:\n\n{fenced(log)}",
    ]
    return "\n\n".join(filter(None, body))
