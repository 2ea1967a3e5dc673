"""Which session wrote each line of a run's change."""

from collections.abc import Mapping
from uuid import UUID

from apps.collab.models import Edit
from apps.runner.protocol import Checkout
from apps.sessions.models import Session
from apps.survival.measure.history import History
from apps.survival.measure.lines import Line
from apps.survival.measure.matching import Place
from apps.survival.measure.tracing import Trace
from apps.workflows.models import Run


def authors_of(
    lines: Mapping[Place, Line], *, run: Run, head: str, history: History
) -> dict[Place, UUID]:
    """A line that no session delivered, such as one that a person pushed, is left out.

    A parent's one commit holds its children's work as well, so the deepest claim stands. Among
    equals it is the latest, since that session wrote the line again after it had gone.
    """
    sessions = Session.objects.filter(budget=run.budget_id, repository=run.repository_id)
    delivering = sessions.exclude(delivered_sha="").order_by("depth", "created_at")
    authors = {}
    for session_id, commit, checkout in delivering.values_list(
        "id", "delivered_sha", "context__checkout"
    ):
        trace = _work_in(commit, Checkout(**checkout), history)
        trace.follow([commit, head])
        in_its_pod = _edits_in_the_pod_of(session_id)
        for place in trace.places & lines.keys():
            authors[place] = in_its_pod.get((place.path, lines[place].key), session_id)
    return authors


def _work_in(commit: str, checkout: Checkout, history: History) -> Trace:
    """What a session only merged in, while it resolved a conflict, is not its own."""
    trace = Trace(history, base=checkout.commit, head=commit)
    if checkout.merge:
        trace.keep_only(Trace(history, base=checkout.merge, head=commit).added)
    return trace


def _edits_in_the_pod_of(lead_id: UUID) -> dict[tuple[str, str], UUID]:
    """Who last added each line to each file. Only an edit through our tools has a diff."""
    edits = Edit.objects.filter(collaboration__lead=lead_id, author__isnull=False)
    rows = edits.order_by("created_at").values_list("path", "diff", "author__session")
    return {
        (path, Line(text[1:]).key): session_id
        for path, diff, session_id in rows
        for text in diff.split("\n")
        if text.startswith("+")
    }
