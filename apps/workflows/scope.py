"""What an expression can read. Each name costs a query only if it is used."""

from collections.abc import Iterator, Mapping
from typing import Any

from apps.workflows.lanes import Lane
from apps.workflows.language import expressions
from apps.workflows.language.graph import Node
from apps.workflows.position import Position


class Scope(Mapping[str, Any]):
    def __init__(self, position: Position, lane: Lane, group: str, *, for_settings: Any) -> None:
        self._run, self._hopped = position.run, position.hopped
        self._lane, self._group = lane.scope, group
        self._settings = for_settings
        self._readers = {"trigger": self._trigger, "nodes": self._nodes, "run": self._about_the_run}
        if group:
            self._readers["inputs"] = self._inputs
        self._read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = self._readers[name]()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def _trigger(self) -> dict[str, Any]:
        run, ticket = self._run, self._run.ticket
        about = {
            "id": str(ticket.id),
            "number": ticket.number,
            "title": run.title,
            "labels": ticket.labels,
            "is_sub_ticket": ticket.parent_id is not None,
        }
        name = run.trigger or run.revision.graph.trigger_for().id
        return {"id": name, "data": {**run.trigger_data, "ticket": about}}

    def _about_the_run(self) -> dict[str, Any]:
        run = self._run
        return {
            "id": str(run.id),
            "url": run.url,
            "project": run.project.slug,
            "environment": run.environment.name,
            "branch": run.branch,
            "base_branch": run.base_branch,
            "head_sha": run.tip,
        }

    def _inputs(self) -> dict[str, Any]:
        call = self._lane.turns[-1]
        inputs = self._run.steps.values_list(f"output__inputs__{call.place}", flat=True)
        return inputs.get(number=call.origin)

    def _nodes(self) -> dict[str, Any]:
        nodes = self._run.revision.graph.nodes
        if (names := expressions.nodes_named_in(self._settings)) is None:
            names = frozenset(each.name for each in nodes.values() if each.group == self._group)
        prefix = self._group and f"{self._group}/"
        outputs = {n: self._output_of(nodes[prefix + n]) for n in names if prefix + n in nodes}
        return {name: {"output": output} for name, output in outputs.items() if output}

    def _output_of(self, node: Node) -> dict[str, Any] | None:
        """From its latest visit. What that ended without is empty, and never missing."""
        visits = self._run.steps.filter
        last = self._hopped.get((self._lane, node.id)) or (
            visits(node=node.id, lane__startswith=self._lane, ended_at__isnull=False).last()
        )
        if last is None:
            return None
        empty = node.output.zero()
        given = {k: v for k, v in last.output.items() if v is not None or k not in empty}
        return {**empty, "outcome": last.outcome, "summary": last.detail, **given}
