"""A pull request's body. What agents wrote is quoted, so that it mentions and closes nothing."""

from apps.core.text import clip, quoted
from apps.profiles.models import WorkType
from apps.repos.models import LOCAL
from apps.workflows.briefing import latest_summary
from apps.workflows.visit import Visit

_MAX_PART_CHARACTERS = 8000
_MAX_OUTPUT_CHARACTERS = 2000


def describe_change(visit: Visit) -> str:
    run = visit.run

    def said(work_type: WorkType) -> str:
        return quoted(clip(latest_summary(visit.history, work_type), _MAX_PART_CHARACTERS))

    sections = {
        "Change": said(WorkType.DEVELOPMENT),
        "Plan": said(WorkType.RESEARCH),
        "Tests": _test_result(visit),
        "Review": said(WorkType.QA),
        "Acceptance": said(WorkType.ACCEPTANCE),
        "Cost": run.budget.cost,
    }
    ticket = f"<{run.ticket.url}>" if run.ticket.url else f"ticket {run.ticket.number}"
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    how = "at" if run.repository.forge == LOCAL else "by approving here, or at"
    return "\n\n".join([f"For {ticket}. Sign off {how} {run.url}", *parts])


def _test_result(visit: Visit) -> str:
    for step in reversed(visit.history):
        if step.kind == "repo.test" and step.output.get("head_sha") == visit.run.head_sha:
            output = quoted(step.detail[-_MAX_OUTPUT_CHARACTERS:])
            return f"The test command {step.outcome} on {visit.run.head_sha[:12]}.\n\n{output}"
    return "The test command was not run on this commit."
