"""What a child is told about its work, beyond what its card says."""

from collections.abc import Collection
from dataclasses import replace

from apps.agents.models import AgentCard
from apps.core.text import fenced, one_line
from apps.policy.diffs import without_secret_files
from apps.profiles.models import WorkType
from apps.repos.mirror import Mirror
from apps.repos.trailers import with_trailers
from apps.runner.protocol import Job
from apps.sessions.dispatch import Place, Task
from apps.sessions.jobs import amendments
from apps.sessions.models import Session
from apps.sessions.services import redact
from apps.swarm import presentation
from apps.swarm.models import Agent, Message

_MAX_GUIDE_CHARACTERS = 20_000
_MAX_DIFF_BYTES = 60_000
_HOW_TO_ASK = (
    "To ask it something, call `a2a_complete_task` on task {} with the state `input_required`, and "
    "wait for the answer with `a2a_inbox`."
)


def background(place: Place, card: AgentCard) -> dict[str, str]:
    """The sections that come from git, by heading."""
    mirror, checkout = Mirror(place.repository), place.checkout
    guide = mirror.read(checkout.base, "AGENTS.md", limit=_MAX_GUIDE_CHARACTERS)
    sections = {"The repository's AGENTS.md": guide.strip()}
    if card.a2a_url:  # An outside agent has no work tree in which to find it.
        diff = mirror.diff(checkout.base, checkout.commit, limit=_MAX_DIFF_BYTES)
        rest = "" if diff.complete else "\n\nThat is only its start."
        sections["The change so far"] = fenced(without_secret_files(diff.text)) + rest
    return sections


def _with_the_test_command(session: Session, job: Job) -> Job:
    if {"run_tests", "advance_phase"}.isdisjoint(job.brief.tools):
        return job
    command = Agent.objects.filter(session=session).values_list("test_command", flat=True).first()
    return replace(job, brief=replace(job.brief, test_command=redact(command or "")))


amendments.register("test command", _with_the_test_command)


def task_for(
    child: Agent, goal: Message, *, card: AgentCard, tools: Collection[str], more: dict[str, str]
) -> Task:
    asked = f"`{child.parent}` dispatched you for this. {presentation.NOT_THE_OPERATOR}"
    place = presentation.introduction(child, goal)
    can_ask = {"a2a_complete_task", "a2a_inbox"}.issubset(tools)
    sections = {
        "Your task, which stands in for a ticket": f"{asked}\n\n{fenced(goal.text)}",
        "The test command": fenced(child.test_command),
        **more,
        "Your place": f"{place} {_HOW_TO_ASK.format(child.id)}" if can_ask else place,
    }
    prompt = "\n\n".join(f"# {heading}\n\n{text}" for heading, text in sections.items() if text)
    delivers = card.work_type == WorkType.DEVELOPMENT and child.branch
    return Task(
        prompt=redact(prompt),
        attempt=1,
        commit_message=_commit_message(child, goal) if delivers else "",
        tools=[*sorted(tools), "finish"],
    )


def _commit_message(child: Agent, goal: Message) -> str:
    run = getattr(child.budget, "run", None)  # An outside coordinator's swarm has none.
    return with_trailers(one_line(goal.text, 72), run_id=run and run.id, agent=str(child))
