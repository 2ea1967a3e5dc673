"""A pull request's body. What agents wrote is quoted, so that it mentions and closes nothing."""

from apps.core.text import clip, quoted
from apps.profiles.models import WorkType
from apps.repos.models import LOCAL
from apps.workflows.briefing import latest_summary
from apps.workflows.drift import drift_in_words
from apps.workflows.language.controls import AwaitCi
from apps.workflows.testgate.flags import flags_of
from apps.workflows.testgate.wording import flags_in_words, flakes_in_words, scope_in_words
from apps.workflows.visit import Visit

_MAX_PART_CHARACTERS = 8000
_MAX_OUTPUT_CHARACTERS = 2000
_MAX_NAMES = 20


def describe_change(visit: Visit) -> str:
    run = visit.run

    def said(work_type: WorkType) -> str:
        return quoted(clip(latest_summary(visit.history, work_type), _MAX_PART_CHARACTERS))

    drift = "\n".join(drift_in_words(visit.history, run.tip))
    sections = {
        "Change": said(WorkType.DEVELOPMENT),
        "Plan": said(WorkType.RESEARCH),
        "Tests": _test_result(visit),
        "What it does to the tests": quoted("\n".join(flags_in_words(flags_of(run), _MAX_NAMES))),
        "What it does to the architecture": quoted(clip(drift, _MAX_PART_CHARACTERS)),
        "Review": said(WorkType.QA),
        "Acceptance": said(WorkType.ACCEPTANCE),
        "Cost": run.budget.cost,
    }
    ticket = f"<{run.ticket.url}>" if run.ticket.url else f"ticket {run.ticket.number}"
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    how = "at" if run.repository.forge == LOCAL else "by approving here, or at"
    return "\n\n".join([f"For {ticket}. Sign off {how} {run.url}", *parts])


def _test_result(visit: Visit) -> str:
    head = visit.run.head_sha
    for step in reversed(visit.history):
        if step.kind == "repo.test" and step.output.get("head_sha") == head:
            notes = scope_in_words(step) + flakes_in_words(visit.history, head, _MAX_NAMES)
            parts = [quoted("\n".join(notes)), quoted(step.detail[-_MAX_OUTPUT_CHARACTERS:])]
            what = "suites" if scope_in_words(step) else "test command"
            return "\n\n".join([f"The {what} {step.outcome} on {head[:12]}.", *filter(None, parts)])
    if visit.run.revision.graph.configs(AwaitCi):
        return "The checks on this pull request are its test gate."
    return "The test command was not run on this commit."
