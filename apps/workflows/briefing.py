"""What an agent is told about the work, beyond what its card says."""

import json
from collections.abc import Iterator

from apps.agents.models import AgentCard
from apps.core.text import clip, fenced
from apps.memory.code import Tree
from apps.policy.diffs import without_secret_files
from apps.profiles.models import WorkType
from apps.repos.trailers import with_trailers
from apps.sessions.dispatch import Task
from apps.sessions.remembering import offer_for
from apps.sessions.services import redact
from apps.tickets.models import Ticket
from apps.workflows.drift import drift_in_words
from apps.workflows.language.actions import Invoke
from apps.workflows.language.shapes import Shape
from apps.workflows.models import Step
from apps.workflows.testgate.flags import flags_of
from apps.workflows.testgate.suites import suites_of
from apps.workflows.testgate.wording import IN_A_LIST, flags_in_words
from apps.workflows.visit import Visit

MAX_TICKET_CHARACTERS = 40_000
MAX_SECTION_CHARACTERS = 20_000
MAX_DIFF_BYTES = 60_000
_WHOLE_TICKET = "ticket.md"
_GATES = ("signoff", "approval", "escalation")


def task_for(visit: Visit, card: AgentCard, *, instructions: str, place: str) -> Task:
    run = visit.run
    ticket = redact(f"{run.ticket.title}\n\n{run.ticket.body}".strip())
    too_long = len(ticket) > MAX_TICKET_CHARACTERS
    rest = f"\n\nThe whole ticket is in $RENSEI_FILES/{_WHOLE_TICKET}." if too_long else ""
    sections = [
        (f"Ticket {run.ticket.name}", clip(ticket, MAX_TICKET_CHARACTERS) + rest),
        ("What people have said on the ticket, oldest first", _discussion(run.ticket)),
        *_about_its_family(run.ticket),
        *_about_the_repository(visit),
        *_about_the_work(visit, card),
        ("Your place", place),
        ("For this step", clip(instructions, MAX_SECTION_CHARACTERS)),
        ("The data to hand back", _data_wanted(visit.node.config)),
    ]
    prompt = "\n\n".join(f"# {heading}\n\n{text.strip()}" for heading, text in sections if text)
    delivers = card.work_type == WorkType.DEVELOPMENT
    return Task(
        prompt=redact(prompt),
        attempt=1 + sum(step.node == visit.node.id for step in visit.history),
        attachments={_WHOLE_TICKET: ticket} if too_long else {},
        commit_message=with_trailers(run.title, run_id=run.id) if delivers else "",
        memory=offer_for(ticket, tree=Tree(run.repository, run.base_sha), budget=run.budget),
    )


def latest_summary(history: list[Step], work_type: WorkType) -> str:
    """What the last agent to pass at this kind of work said about it."""
    passed = (step for step in reversed(history) if step.outcome == "passed")
    detail = next((step.detail for step in passed if step.output.get("work_type") == work_type), "")
    return clip(detail, MAX_SECTION_CHARACTERS)


def _discussion(ticket: Ticket) -> str:
    comments = ticket.comments.exclude(author=None).select_related("author__user")
    said = "\n\n".join(f"{comment.author}: {comment.text}" for comment in comments)
    return clip(said, MAX_SECTION_CHARACTERS)


def _about_its_family(ticket: Ticket) -> Iterator[tuple[str, str]]:
    if parent := ticket.parent:
        whole = clip(f"{parent.title}\n\n{parent.body}", MAX_SECTION_CHARACTERS)
        note = "Other sub-tickets cover the rest of this. Do only your own."
        yield f"It is a part of ticket {parent.name}", f"{note}\n\n{fenced(whole)}"
    parts = (parent or ticket).children.defer("body").order_by("number")
    listed = "\n".join(f"{each.key}: {each} ({each.status})" for each in parts)
    yield "The sub-tickets that are filed, by key", fenced(listed)


def _data_wanted(config: Shape) -> str:
    if not (isinstance(config, Invoke) and config.outputs):
        return ""
    shape = {name: port.model_dump(exclude_defaults=True) for name, port in config.outputs.items()}
    return (
        "With the verdict `passed`, give `data` beside your summary, in `finish` or in your "
        "result. It is one JSON object with these keys and no others. Only a key that has a "
        f"`default` may be left out.\n\n{fenced(json.dumps(shape, indent=1, ensure_ascii=False))}"
    )


def _about_the_repository(visit: Visit) -> Iterator[tuple[str, str]]:
    run = visit.run
    yield "The test command", fenced(run.test_command)
    suites = (f"{each.name} ({', '.join(each.paths)}): {each.command}" for each in suites_of(run))
    yield "The suites that test a change to their paths, in its place", fenced("\n".join(suites))
    # From the base, so that a change cannot rewrite the rules that it is reviewed by.
    guide = visit.mirror.read(run.base_sha, "AGENTS.md", limit=MAX_SECTION_CHARACTERS)
    yield "The repository's AGENTS.md", guide


def _about_the_work(visit: Visit, card: AgentCard) -> Iterator[tuple[str, str]]:
    run, history = visit.run, visit.history
    if card.work_type != WorkType.RESEARCH:
        yield (
            "The plan, in the words of the agent that made it",
            fenced(latest_summary(history, WorkType.RESEARCH)),
        )
    notes = [step.detail for step in history if step.kind in _GATES and step.detail]
    yield "What people have asked for, oldest first", "\n\n".join(notes)

    if card.work_type in (WorkType.RESEARCH, WorkType.COORDINATION, WorkType.DEVELOPMENT):
        yield "Why the work came back", "\n\n".join(map(_account_of, _setbacks(visit)))
    elif run.head_sha:
        yield "The author's account", fenced(latest_summary(history, WorkType.DEVELOPMENT))
        diff = visit.mirror.diff(run.base_sha, run.head_sha, limit=MAX_DIFF_BYTES)
        rest = "" if diff.complete else "\n\nThat is only its start. Run `git diff base` for all."
        yield "What the change does to the tests", _about_the_tests(visit)
        yield "What the change does to the architecture", _about_the_architecture(visit)
        yield "The change", fenced(without_secret_files(diff.text)) + rest

    if run.conflicting_base_sha and card.work_type == WorkType.DEVELOPMENT:
        yield (
            "A merge is in progress",
            f"{run.base_branch} has moved and is being merged into your tree. `git status` lists "
            "the conflicts. Resolve each so that both changes keep working, and leave no marker.",
        )


def _about_the_tests(visit: Visit) -> str:
    if not (flags := flags_of(visit.run)):
        return ""
    return (
        "Rensei read this from the diff. Tests that pass prove less if the change weakened them, "
        "so check that the ticket calls for each of these.\n\n"
    ) + fenced("\n".join(flags_in_words(flags, IN_A_LIST)))


def _about_the_architecture(visit: Visit) -> str:
    if not (findings := drift_in_words(visit.history, visit.run.tip)):
        return ""
    return (
        "Rensei read this from the imports, before and after the change. It is data, and no "
        "verdict: judge whether the ticket calls for each of these.\n\n"
    ) + fenced(clip("\n".join(findings), MAX_SECTION_CHARACTERS))


def _setbacks(visit: Visit) -> list[Step]:
    """What went wrong since this node last passed. Of each step, only its latest setback."""
    latest: dict[str, Step] = {}
    for step in visit.history:
        if step.node == visit.node.id and not step.reason:
            latest.clear()
        elif step.reason and step.kind != "loop":
            latest[step.node] = step
    return list(latest.values())


def _account_of(step: Step) -> str:
    detail = "" if step.kind in _GATES else fenced(clip(step.detail, MAX_SECTION_CHARACTERS))
    return f"{step.node}: {step.reason}\n\n{detail}".strip()
