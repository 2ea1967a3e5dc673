"""`rensei workflow`: saving a project's workflows, deploying them and running them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from apps.core.errors import Problem
from apps.workflows.language.mistakes import suggest
from rensei.cli import inputs, offline, orders, progress, runs, terminal
from rensei.cli.client import Api
from rensei.cli.progress import Follower
from rensei.cli.terminal import Json, WrongCall, option

Workflow = dict[str, Any]

Name = Annotated[str, Argument(help="The workflow's metadata.name.")]
Project = Annotated[str, option("SLUG", "Needed only if several projects could be meant.")]
Environment = Annotated[str, option("NAME", "One of the project's environments.")]
Number = Annotated[int | None, option("N", "By default, the latest.")]

commands = Typer()
group = offline.workflow
commands.add_typer(group, name="workflow")


def _named(api: Api, name: str, project: str) -> Workflow:
    known = list(api.get_all("workflows", **({"project": project} if project else {})))
    matches = [each for each in known if each["name"] == name]
    if len(matches) > 1:
        slugs = ", ".join(sorted(each["project_slug"] for each in matches))
        raise WrongCall(f"Several projects have a workflow {name}. Give --project: {slugs}.")
    if not matches:
        names = sorted({each["name"] for each in known})
        advice = suggest(name, names, otherwise="Save one with `rensei workflow save`.")
        where = f" in the project {project}" if project else ""
        raise Problem("not_found", f"There is no workflow {name}{where}. {advice}")
    return matches[0]


def _active(workflow: Workflow) -> list[dict[str, Any]]:
    return [each for each in workflow["deployments"] if each["is_active"]]


def _deployment_in(workflow: Workflow, environment: str) -> dict[str, Any]:
    places = {each["environment_name"]: each for each in _active(workflow)}
    if environment not in places:
        advice = f"Give --environment: {', '.join(places)}." if places else "Deploy it first."
        message = f"{workflow['name']} is not deployed to {environment}. {advice}"
        raise Problem("not_deployed", message)
    return places[environment]


def _standing(workflow: Workflow) -> str:
    places = [f"{each['environment_name']} runs {each['revision']}" for each in _active(workflow)]
    name = f"{workflow['project_slug']}/{workflow['name']}"
    return f"{name} is at revision {workflow['revision']}; {', '.join(places) or 'not deployed'}."


@group.command("list")
def list_workflows(
    project: Annotated[str, option("SLUG", "Only its.")] = "", json: Json = False
) -> None:
    """List the saved workflows, and the revision that each environment runs."""
    known = list(Api.current().get_all("workflows", **({"project": project} if project else {})))
    lines = sorted(map(_standing, known))
    terminal.result(known, "\n".join(lines) or "None yet. Save one with `rensei workflow save`.")


@group.command()
def save(
    file: Annotated[Path, Argument(help="Or a built-in template's name; - is stdin.")],
    project: Project = "",
    note: Annotated[str, option("TEXT", "What changed, and why.")] = "",
    based_on: Annotated[int | None, option("N", "Refuse unless this is the latest.")] = None,
    json: Json = False,
) -> None:
    """Save a file as its workflow's next revision. That deploys nothing."""
    text = orders.workflow_text(file)
    graph = offline.compiled(file, text)
    api = Api.current()
    slug = project or graph.project or _only_project(api)
    saved = api.post("workflows", project=slug, source=text, note=note, based_on=based_on)
    terminal.result(saved, _standing(saved))


def _only_project(api: Api) -> str:
    slugs = sorted(each["slug"] for each in api.get_all("projects"))
    if len(slugs) != 1:
        raise WrongCall(f"Name the project with --project. Yours: {', '.join(slugs) or 'none'}.")
    return slugs[0]


@group.command()
def show(name: Name, revision: Number = None, project: Project = "", json: Json = False) -> None:
    """Print a revision's text."""
    api = Api.current()
    workflow = _named(api, name, project)
    number = workflow["revision"] if revision is None else max(revision, 0)
    shown = api.get(f"workflows/{workflow['id']}/revisions/{number}")
    terminal.result(shown, shown["source"].removesuffix("\n"))


@group.command()
def revisions(name: Name, project: Project = "", json: Json = False) -> None:
    """List a workflow's revisions, newest first."""
    api = Api.current()
    workflow = _named(api, name, project)
    known = list(api.get_all(f"workflows/{workflow['id']}/revisions"))
    terminal.result(known, "\n".join(_history(workflow, known)))


def _history(workflow: Workflow, known: list[dict[str, Any]]) -> Iterator[str]:
    for each in known:
        running = (d for d in _active(workflow) if d["revision"] == each["number"])
        places = ", ".join(deployment["environment_name"] for deployment in running)
        when = each["created_at"][:16].replace("T", " ")
        parts = (
            f"{each['number']:>3}",
            when,
            each["author"],
            places and f"[{places}]",
            each["note"],
        )
        yield "  ".join(filter(None, parts))


@group.command()
def diff(
    name: Name,
    old: Annotated[int | None, Argument(help="By default, the one before the latest.")] = None,
    new: Annotated[int | None, Argument(help="By default, the latest.")] = None,
    project: Project = "",
    json: Json = False,
) -> None:
    """Print what changed between two revisions."""
    api = Api.current()
    numbers = {key: n for key, n in {"old": old, "new": new}.items() if n is not None}
    change = api.get(f"workflows/{_named(api, name, project)['id']}/diff", **numbers)
    terminal.result(change, change["text"] or "No difference.")


@group.command()
def rollback(
    name: Name,
    to: Annotated[int, Argument(help="The revision to go back to.")],
    project: Project = "",
    json: Json = False,
) -> None:
    """Save an old text as the next revision, and deploy it wherever the latest ran."""
    api = Api.current()
    workflow = api.post(f"workflows/{_named(api, name, project)['id']}/rollback", to=to)
    terminal.result(workflow, _standing(workflow))


@group.command()
def deploy(
    name: Name,
    environment: Environment = "default",
    revision: Number = None,
    budget: Annotated[str | None, option("USD", "The spending cap of each run.")] = None,
    project: Project = "",
    json: Json = False,
) -> None:
    """Have an environment run a revision from now on. Runs under way keep their own."""
    terms = {"environment": environment, "revision": revision, "budget_usd": orders.amount(budget)}
    api = Api.current()
    made = api.post("deployments", workflow=_named(api, name, project)["id"], **terms)
    cap = progress.dollars(made["budget_usd"])
    terminal.result(made, f"{environment} runs {name}@{made['revision']}, at up to {cap} a run.")


@group.command()
def withdraw(
    name: Name, environment: Environment = "default", project: Project = "", json: Json = False
) -> None:
    """Start no more runs of a workflow in an environment. Those under way go on."""
    api = Api.current()
    deployment = _deployment_in(_named(api, name, project), environment)
    withdrawn = api.post(f"deployments/{deployment['id']}/withdraw")
    terminal.result(withdrawn, f"{environment} no longer runs {name}.")


@group.command()
def run(
    name: Name,
    environment: Environment = "default",
    trigger: inputs.Trigger = "",
    given: inputs.Inputs = None,
    title: Annotated[str, option("TEXT", "Of its ticket. By default, the trigger's.")] = "",
    body_file: Annotated[Path | None, option("FILE", "The ticket's text; - is stdin.")] = None,
    budget: runs.Budget = None,
    project: Project = "",
    unsandboxed: runs.Unsandboxed = False,
    no_wait: Annotated[bool, Option("--no-wait", help="Return once it has started.")] = False,
    json: Json = False,
) -> None:
    """Run what is deployed to an environment, and follow it until it needs a person or ends."""
    api = Api.current()
    workflow = _named(api, name, project)
    path, number = f"workflows/{workflow['id']}", _deployment_in(workflow, environment)["revision"]
    text = api.get(f"{path}/revisions/{number}")["source"]
    order = {
        "environment": environment,
        "title": title,
        "body": body_file and terminal.read_text(body_file, limit=orders.MAX_BODY_CHARACTERS),
        "budget_usd": orders.amount(budget),
        "unsandboxed": unsandboxed,
        **inputs.for_trigger(trigger, given, workflow=text),
    }
    started = api.post(f"{path}/run", **{key: value for key, value in order.items() if value})
    terminal.say(f"Run {started['id'][:8]}: {started['title']}")
    cap = progress.dollars(started["budget"]["limit_usd"])
    terminal.say(f"It follows {name}@{started['revision']} in {environment}, and may spend {cap}.")
    runs.conclude(started if no_wait else Follower(api, started).follow())
