"""Where a run goes once a step has ended: on, apart, together again, or out."""

from dataclasses import dataclass

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.unit import unit_of_work
from apps.workflows import gates
from apps.workflows.ending import close_step, end_run, interrupt
from apps.workflows.lanes import Lane, Turn
from apps.workflows.language.graph import Graph, Node
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.models import Gate, Status, Step
from apps.workflows.nodes.groups import end_call
from apps.workflows.position import Position
from apps.workflows.visit import Result, Visit


def hop(visit: Visit, result: Result) -> bool:
    """Go straight on from a quick step, if that is all there is to do. Returns whether it was."""
    step, graph = visit.step, visit.run.revision.graph
    targets = visit.node.edges.get(result.outcome, ())
    if not visit.node.signature.is_quick or result.reason or len(targets) != 1:
        return False
    if _leaves(visit.lane, graph.nodes[targets[0]], graph):
        return False
    step.outcome, step.output = result.outcome, result.output
    visit.position.hop(step, graph.nodes[targets[0]])
    return True


@unit_of_work
def end_step(visit: Visit, result: Result) -> None:
    run = visit.run
    close_step(visit.step, result)
    visit.position.open.remove(visit.step)
    visit.position.hopped.clear()
    for entry_type, data in visit.entries:
        audit.append(SYSTEM, entry_type, run=run.id, **data)
    if run.pull_request:
        run.pull_request.save()
    _Move(visit.position, visit.step, visit.node, run.revision.graph).make(result)
    if not run.ended_at:
        run.explain("")
        run.save()
        if run.status != Status.RUNNING:
            gates.settle(run)


def _leaves(lane: Lane, target: Node, graph: Graph) -> bool:
    """Whether the target lies outside the parallel branch that the lane is."""
    return not target.goes_back and lane.forks > graph.forks_around[target.id]


@dataclass
class _Move:
    position: Position
    step: Step
    node: Node
    graph: Graph

    def make(self, result: Result) -> None:
        lane, outcome = Lane(self.step.lane), result.outcome
        targets = self.node.edges.get(outcome, result.otherwise)
        if self.node.goes_back and outcome == "retried":
            targets = (self._what_escalated().node,)
        if len(targets) > 1 and (fork := self.graph.forks.get((self.node.id, outcome))):
            for place, target in enumerate(targets):
                if target != fork.join:
                    self._open(target, lane.into(Turn(False, self.step.number, place)))
        elif targets:
            self._go(lane, self.graph.nodes[targets[0]])
        elif outcome in self.node.ends_well_on:
            self._finish(lane)
        else:
            reason = self.step.reason or f"{self.node.name} ended `{outcome}`."
            self._stop(lane.scope, reason)
            self._end_scope(lane.scope, failure=reason)

    def _what_escalated(self) -> Step:
        """A condition would only say the same again, so the step that it judged is done again."""
        ours = self.position.run.steps
        step = ours.get(number=self.step.came_from or 0)
        while self.graph.nodes[step.node].type == "condition" and step.outcome != BLOCKED:
            if (before := ours.filter(number=step.came_from or 0, lane=step.lane).first()) is None:
                break
            step = before
        return step

    def _open(self, target: str, lane: Lane) -> None:
        self.position.open_step(self.graph.nodes[target], lane, came_from=self.step.number)

    def _go(self, lane: Lane, target: Node) -> None:
        while _leaves(lane, target, self.graph):
            parted = self.position.run.steps.get(number=lane.turns[-1].origin)
            if target.id != self.graph.forks[parted.node, parted.outcome].join:
                self._stop(lane.kin, f"{self.node.name}, beside it, ended `{self.step.outcome}`.")
            elif self.position.within(lane.kin):
                return  # The last branch to arrive opens the join.
            lane = lane.parent
        self._open(target.id, lane)

    def _finish(self, lane: Lane) -> None:
        if not self.position.within(lane.scope):
            self._end_scope(lane.scope, failure="")

    def _stop(self, prefix: str, reason: str) -> None:
        stopped = self.position.within(prefix)
        interrupt(self.position.run, stopped, Gate.Decision.SUPERSEDED, reason)
        self.position.open = [step for step in self.position.open if step not in stopped]

    def _end_scope(self, scope: Lane, *, failure: str) -> None:
        if scope:
            end_call(self.position, scope, self.node.group, failure=failure)
        else:
            end_run(self.position.run, Status.FAILED if failure else Status.SUCCEEDED, failure)
