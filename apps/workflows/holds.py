"""What holds a run from outside its workflow: the stop switch, and a call that asks a person."""

from apps.core import events
from apps.core.text import one_line
from apps.core.unit import unit
from apps.policy.selectors import halts_in_force
from apps.sessions.events import AskChanged, HaltLifted
from apps.sessions.models import Ask
from apps.sessions.selectors import open_asks
from apps.workflows.events import RunCanAdvance
from apps.workflows.language.graph import Node
from apps.workflows.models import Run, Status
from apps.workflows.visit import Waiting

_HALTED = "Held while all agents are stopped. An admin lifts that with `rensei policy resume`."
_ASKING = "A call waits for a person:"


def require_no_halt(node: Node) -> None:
    """Every verb waits, but those that only work something out."""
    if node.type == "action" and not node.signature.is_quick and halts_in_force().exists():
        raise Waiting(_HALTED)


@events.on(HaltLifted)
@unit()
def _go_on(event: HaltLifted) -> None:
    held = Run.objects.filter(status=Status.RUNNING, reason=_HALTED)
    for run_id in held.values_list("id", flat=True):
        held.filter(id=run_id).update(reason="")
        events.publish(RunCanAdvance(run_id))


@events.on(AskChanged)
def _say_what_is_asked(event: AskChanged) -> None:
    """A run's sessions, and their children, all spend from its budget."""
    budget = Ask.objects.values_list("session__budget", flat=True).get(id=event.ask_id)
    if budget is None:
        return
    runs = Run.objects.filter(budget=budget, status=Status.RUNNING)
    with unit():
        if not runs.select_for_update(no_key=True).only("id"):
            return
        if ask := open_asks().filter(session__budget=budget).order_by("created_at").first():
            how = f"Answer in the inbox, or with `rensei policy allow {ask.id.hex[:8]}`."
            runs.update(reason=f"{_ASKING} {ask.action} {one_line(ask.target, 100)}. {how}")
        else:
            runs.filter(reason__startswith=_ASKING).update(reason="")
