"""`rensei run`, and what a person does to a run afterwards."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apps.core.errors import NotFound, Problem
from apps.pools.diagnosis import EXPOSURE
from rensei.cli import inputs, orders, progress, terminal
from rensei.cli.client import Api
from rensei.cli.progress import Follower, Run
from rensei.cli.stack import started_api
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()

RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of one, or its URL.")]
Budget = Annotated[str | None, Option(metavar="USD", help="The run's spending cap.")]
BudgetTokens = Annotated[str | None, Option(metavar="N", help="The run's cap in tokens.")]
Unsandboxed = Annotated[bool, Option("--unsandboxed", help=f"Use no sandbox. {EXPOSURE}")]
Step = Annotated[str, option("NODE_OR_NUMBER", "Which step to answer, if several ask.")]
ThenWait = Annotated[bool, Option("--wait", help="Follow the run afterwards.")]


@commands.command()
def run(
    title: Annotated[str, Argument(help="What should change.")],
    repo: Annotated[str, option("PATH_OR_URL", "It gets its own project on first use.")] = "",
    test: Annotated[str | None, option("CMD", "Must exit with 0. Remembered.")] = None,
    setup: Annotated[str | None, option("CMD", "Runs first, with registries. Remembered.")] = None,
    body_file: Annotated[Path | None, option("FILE", "The ticket's text; - is stdin.")] = None,
    model: Annotated[str, option("PROVIDER:MODEL", "Such as anthropic:NAME or ollama:NAME.")] = "",
    base_url: Annotated[str, option("URL", "The model's server, if not the provider's.")] = "",
    harness: Annotated[str, option("NAME", "The program that acts as the agent.")] = "",
    agent_command: Annotated[str, option("CMD", "Any program, as the agent of every stage.")] = "",
    workflow: Annotated[Path | None, option("FILE", "Or a built-in template's name.")] = None,
    trigger: inputs.Trigger = "",
    given: inputs.Inputs = None,
    budget: Budget = None,
    budget_tokens: BudgetTokens = None,
    base: Annotated[str, option("BRANCH", "Merge into this, not the default branch.")] = "",
    project: Annotated[str, option("SLUG", "Use this project's repository.")] = "",
    environment: Annotated[str, option("NAME", "One of the project's environments.")] = "default",
    mount: Annotated[list[Path] | None, option("PATH", "Show this, read-only, too.")] = None,
    env: Annotated[list[str] | None, option("NAME[=VALUE]", "Pass a variable. No secrets.")] = None,
    registry: Annotated[list[str] | None, option("URL", "Let set-up reach this host too.")] = None,
    unsandboxed: Unsandboxed = False,
    no_wait: Annotated[bool, Option("--no-wait", help="Return once it has started.")] = False,
    json: Json = False,
) -> None:
    """File a ticket, and follow it until it needs a person or ends."""
    order = {
        "title": title,
        "body": body_file and terminal.read_text(body_file, limit=orders.MAX_BODY_CHARACTERS),
        **orders.place(repo=repo, project=project, environment=environment),
        "base_branch": base,
        "setup_command": setup,
        "test_command": test,
        "model": orders.model_choice(model, base_url=base_url),
        "harness": harness,
        "agent_command": agent_command,
        "workflow": (text := orders.checked_workflow(workflow) if workflow else None),
        "budget_usd": orders.amount(budget),
        "budget_tokens": orders.count(budget_tokens),
        "unsandboxed": unsandboxed,
    }
    order |= inputs.for_trigger(trigger, given, workflow=text)
    api = started_api()
    order["toolchain"] = orders.toolchain(
        api, order, mounts=mount or [], variables=env or [], registries=registry or []
    )
    started = start(api, order)
    for note in orders.notes_on(repo, str(order["repository"])):
        terminal.say(note)
    conclude(started if no_wait else Follower(api, started).follow())


def start(api: Api, order: dict[str, Any]) -> Run:
    run = api.post("runs", **{name: value for name, value in order.items() if value is not None})
    budget = run["budget"]
    terminal.say(f"Run {run['id'][:8]}: {run['title']}")
    terminal.say(f"It starts from {run['base_branch']}, and merges into it (--base).")
    terminal.say(
        f"Spending cap: {progress.dollars(budget['limit_usd'])}, or "
        f"{budget['unpriced_token_limit']:,} tokens of a model with no known price (--budget)."
    )
    if budget["limit_tokens"]:
        terminal.say(f"Token cap: {budget['limit_tokens']:,} (--budget-tokens).")
    if run["setup_command"] and order.get("setup_command") is None:
        terminal.say(f"Set-up, as last time (--setup '' clears it): {run['setup_command']}")
    if order.get("unsandboxed"):
        terminal.say(f"No sandbox. {EXPOSURE}")
    return run


def conclude(run: Run) -> None:
    terminal.result(run, progress.standing(run))
    raise typer.Exit(0 if run["status"] in progress.GOOD_STATUSES else 1)


def path_of(api: Api, reference: str) -> str:
    wanted = reference.strip().rstrip("/").rpartition("/")[2].lower()
    if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", wanted):
        return f"runs/{wanted}"
    plausible = re.fullmatch(r"[0-9a-f-]{4,}", wanted)
    matches = api.get("runs", id_prefix=wanted)["results"] if plausible else []
    if not matches:
        raise NotFound("run")
    if len(matches) > 1:
        raise WrongCall(f"Several runs begin with {wanted}. Give more of the id.")
    return f"runs/{matches[0]['id']}"


def _act(reference: str, action: str, *, then_wait: bool = False, **given: Any) -> None:
    api = Api.current()
    run = api.post(f"{path_of(api, reference)}/{action}", **given)
    if then_wait:
        conclude(Follower(api, run).skip_the_past().follow())
    terminal.result(run, progress.standing(run))


@commands.command("list")
def list_runs(json: Json = False) -> None:
    """List the latest hundred runs."""
    runs = Api.current().get("runs")["results"]
    lines = [f"{run['id'][:8]}  {run['status']:<10} {run['title']}" for run in runs]
    terminal.result(runs, "\n".join(lines) or "No runs yet. Try `rensei demo`.")


@commands.command()
def show(reference: RunId, json: Json = False) -> None:
    """Show a run's stages and their children, and where it stands."""
    api = Api.current()
    run = api.get(path_of(api, reference))
    lines = [run["title"], *progress.stage_lines(run), progress.standing(run)]
    terminal.result(run, "\n".join(lines))


@commands.command()
def diff(reference: RunId, json: Json = False) -> None:
    """Print a run's change."""
    api = Api.current()
    change = api.get(f"{path_of(api, reference)}/diff")
    terminal.result(change, change["text"].removesuffix("\n"))
    if not change["complete"]:
        terminal.say("That is only its start. Use `git diff` on the run's branch for all of it.")


@commands.command()
def wait(reference: RunId, json: Json = False) -> None:
    """Return when the run is no longer running."""
    api = Api.current()
    conclude(Follower(api, api.get(path_of(api, reference))).follow())


@commands.command()
def approve(
    reference: RunId,
    commit: Annotated[str, option("SHA", "Refuse unless the sign-off is for this commit.")] = "",
    step: Step = "",
    note: Annotated[str, option("TEXT", "Kept with your approval.")] = "",
    then_wait: ThenWait = False,
    json: Json = False,
) -> None:
    """Approve at a gate. A sign-off is for the commit that it waits with, never a newer one."""
    _act(reference, "approve", then_wait=then_wait, commit=commit, step=step, note=note)


@commands.command()
def reject(
    reference: RunId,
    reason: Annotated[str, option("TEXT", "What must change.")],
    step: Step = "",
    then_wait: ThenWait = False,
    json: Json = False,
) -> None:
    """Send the work back, or refuse an approval, with the reason."""
    _act(reference, "reject", then_wait=then_wait, reason=reason, step=step)


@commands.command()
def retry(
    reference: RunId,
    guidance: Annotated[str, option("TEXT", "What the agents should do differently.")] = "",
    from_node: Annotated[
        str, Option("--from", metavar="NODE", help="Start again here. `rensei show` lists them.")
    ] = "",
    step: Step = "",
    budget: Budget = None,
    budget_tokens: BudgetTokens = None,
    test: Annotated[str | None, option("CMD", "Correct this run's test command.")] = None,
    setup: Annotated[str | None, option("CMD", "Correct this run's set-up command.")] = None,
    then_wait: ThenWait = False,
    json: Json = False,
) -> None:
    """Send an escalated run on from where it stopped, or any unfinished run from a step."""
    if from_node and step:
        raise WrongCall("--step answers an escalation, and --from leaves it. Give one of them.")
    corrections = {
        "budget_usd": orders.amount(budget),
        "budget_tokens": orders.count(budget_tokens),
        "test_command": test,
        "setup_command": setup,
        "from_node": from_node,
        "step": step,
    }
    given = {name: value for name, value in corrections.items() if value is not None}
    _act(reference, "retry", then_wait=then_wait, guidance=guidance, **given)


@commands.command()
def steer(
    reference: RunId,
    text: Annotated[str, Argument(help="What the agent should do differently.")],
    agent: Annotated[str, option("NAME", "A name or a handle, from `rensei swarm`.")] = "",
    json: Json = False,
) -> None:
    """Send a message to the stage that is at work on a run, or to one of its children."""
    api = Api.current()
    run = api.get(path_of(api, reference))
    session = _session_named(agent, api, run) if agent else _session_at_work(run)
    sent = api.post(f"sessions/{session}/steer", text=text)
    terminal.result(sent, "Sent. The agent reads it once its current tool call has ended.")


def _session_at_work(run: Run) -> str:
    at_work = [step for step in run["steps"] if step["sessions"] and not step["ended_at"]]
    agents = [step for step in at_work if step["sessions"][-1]["card"]] or at_work
    if not agents:
        raise Problem("cannot_steer", "No agent is at work on this run. See `rensei show`.")
    if len(agents) > 1:
        raise WrongCall("Several agents are at work. Give --agent a handle from `rensei swarm`.")
    return agents[0]["sessions"][-1]["id"]


def _session_named(name: str, api: Api, run: Run) -> str:
    agents = api.get_all("agents", run=run["id"])
    at_work = {each["handle"]: each["session"] for each in agents if not each["ended_at"]}
    named = [each for each in at_work if at_work[each] and name in (each, progress.name_in(each))]
    if len(named) > 1:
        raise WrongCall(f"Several agents are named {name}. Give one of: {', '.join(named)}.")
    if named:
        return at_work[named[0]]
    names = ", ".join(map(progress.name_in, at_work))
    advice = f"Name one of: {names}." if names else "See `rensei show`."
    raise Problem("cannot_steer", f"No agent named {name} is at work on this run. {advice}")


@commands.command()
def pause(reference: RunId, json: Json = False) -> None:
    """Take no further step. Sessions that are at work finish."""
    _act(reference, "pause")


@commands.command()
def resume(reference: RunId, then_wait: ThenWait = False, json: Json = False) -> None:
    """Let a paused run go on."""
    _act(reference, "resume", then_wait=then_wait)


@commands.command()
def cancel(reference: RunId, json: Json = False) -> None:
    """End a run, and stop its sessions."""
    _act(reference, "cancel")
