"""The ways through a graph: what is reached, what goes round, and what runs side by side."""

import graphlib
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations

from apps.workflows.language.graph import Fork, Node, closure
from apps.workflows.language.source import Source
from apps.workflows.language.steps import UNKNOWN

MAX_LINKS = 1000
MAX_FORKS = 50
_MAX_CYCLES_NAMED = 20


class Flow:
    def __init__(self, source: Source, nodes: Mapping[str, Node], starts: list[str]) -> None:
        self.source, self.nodes, self.starts = source, nodes, starts
        self.sources: dict[str, list[tuple[str, str]]] = {name: [] for name in nodes}
        for node in nodes.values():
            for outcome, targets in node.edges.items():
                for target in targets:
                    self.sources[target].append((node.id, outcome))
        self._require_size()
        self.order = self._in_order()
        self.forks = {
            (node.id, outcome): self._fork(node, outcome)
            for node in nodes.values()
            for outcome, targets in node.edges.items()
            if len(targets) > 1
        }

    def _report(self, name: str, code: str, message: str, advice: str) -> None:
        self.source.report((*self.nodes[name].place[:-1], "id"), code, message, advice)

    def _require_size(self) -> None:
        sizes = [len(to) for node in self.nodes.values() for to in node.edges.values()]
        if sum(sizes) > MAX_LINKS or sum(size > 1 for size in sizes) > MAX_FORKS:
            message = (
                f"A workflow has at most {MAX_LINKS:,} links, and parts in {MAX_FORKS} places."
            )
            self.source.report(("spec",), "too_large", message, "Split it.", key=True)
            raise self.source.refusal()

    def _in_order(self) -> list[str]:
        """Each step after all that lead to it, but for a loop's way back."""
        following = {node.id: node.targets(counted=False) for node in self.nodes.values()}
        for _ in range(_MAX_CYCLES_NAMED):
            try:
                return list(graphlib.TopologicalSorter(following).static_order())[::-1]
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
            message = f"The cycle {' -> '.join(cycle)} could run for ever."
            self._report(cycle[0], "endless_cycle", message, "Lead it through a loop's `again`.")
            following[cycle[-2]] = [each for each in following[cycle[-2]] if each != cycle[-1]]
        raise self.source.refusal()

    def after(
        self, starts: Iterable[str], *, short_of: Collection[str] = (), counted: bool = True
    ) -> set[str]:
        def onward(name: str) -> list[str]:
            return [] if name in short_of else self.nodes[name].targets(counted=counted)

        return closure(starts, onward) - set(short_of)

    def before(self, name: str, *, short_of: Collection[str] = ()) -> set[str]:
        """The steps from which there is a way to this one."""

        def back(each: str) -> list[str]:
            return [source for source, _ in self.sources[each] if source not in short_of]

        return closure(back(name), back)

    def check(self) -> None:
        reached = self.after(self.starts)
        for node in (self.nodes[name] for name in self.order):
            if self.starts and node.id not in reached:
                message = f"Nothing leads to {node.name}."
                self._report(node.id, "unreachable", message, "Link it, or remove it.")
                reached |= self.after([node.id])
            if node.type == "trigger" and self.sources[node.id]:
                message = f"{self.sources[node.id][0][0]} leads to the trigger {node.id}."
                self._report(node.id, "bad_trigger", message, "Lead it to the step after.")
            if node.kind == "loop" and "again" in node.ends_well_on:
                advice = "Lead it to the step to do again."
                self._report(node.id, "missing_branch", f"{node.name} has no `again`.", advice)
            if node.goes_back and node.id in self.starts:
                message = f"{node.name} comes first, so it has no step to go back to."
                self._report(node.id, "missing_branch", message, "Give it a `next`.")
        self._check_needs()
        self._check_nesting()
        self._check_joins()

    def _check_joins(self) -> None:
        """One that some branch never reaches would let the run go on without that branch."""
        used = {fork.join for fork in self.forks.values()}
        if not any(each.code in ("missing_join", "unknown_step") for each in self.source.mistakes):
            for name in (n for n in self.order if self.nodes[n].kind == "join" and n not in used):
                message = f"No parallel branches all meet at {self.nodes[name].name}."
                self._report(
                    name, "missing_join", message, "Lead each of them to it, or remove it."
                )

    def _check_nesting(self) -> None:
        for (origin, _), inner in self.forks.items():
            inside = frozenset().union(*inner.branches)
            around = (each for fork in self.forks.values() for each in fork.branches)
            if any(origin in each - inside and not inside <= each for each in around):
                message = f"The branches that part at {origin} leave the one that it is in."
                self._report(origin, "missing_join", message, "Lead them to a join of their own.")

    def _check_needs(self) -> None:
        for node in (each for each in self.nodes.values() if each.signature.needs):
            elsewhere = {each.id for each in self.nodes.values() if each.group != node.group}
            kinds = {self.nodes[name].kind for name in self.before(node.id) | elsewhere}
            for kind in node.signature.needs:
                if not kinds & {kind, UNKNOWN}:
                    message = f"{node.kind} needs a `{kind}` step, and none comes before it."
                    self._report(node.id, "missing_step", message, f"Put `{kind}` before it.")

    def _fork(self, node: Node, outcome: str) -> Fork:
        """Outcomes that lead to the same steps, from here or from elsewhere, make the same fork."""
        firsts = sorted(node.edges[outcome])
        ways_in = {way for way in self.sources[firsts[0]] if self._leads(*way) == firsts}
        origins = {name for name, _ in ways_in}
        if (join := self._join_of(firsts)) is None:
            inside = {each.id for each in self.nodes.values() if not each.goes_back}
            fork = Fork(None, tuple(frozenset(self.after([each]) & inside) for each in firsts))
        else:
            inside = self.before(join, short_of=origins)
            reach = (self.after([each], short_of=[join, *origins]) for each in firsts)
            fork = Fork(join, tuple(frozenset(each & inside) for each in reach))
        self._check_fork(node, fork, ways_in)
        return fork

    def _join_of(self, firsts: list[str]) -> str | None:
        """The first that they all reach if all goes well; failing that, by any way."""

        def usually(name: str) -> list[str]:
            node = self.nodes[name]
            outcomes = node.outcomes[:-1] if node.type == "condition" else node.outcomes[:1]
            ways = [each for outcome in outcomes for each in node.edges.get(outcome, ())]
            return onward(name) if node.type == "loop" else ways

        def onward(name: str) -> list[str]:
            return self.nodes[name].targets(counted=False)

        for following in (usually, onward):
            common = set.intersection(*(closure([each], following) for each in firsts))
            if joins := [n for n in self.order if n in common and self.nodes[n].kind == "join"]:
                return joins[0]
        return None

    def _leads(self, name: str, outcome: str) -> list[str]:
        return sorted(self.nodes[name].edges[outcome])

    def _check_fork(self, node: Node, fork: Fork, ways_in: set[tuple[str, str]]) -> None:
        inside = frozenset().union(*fork.branches)
        shared = {name for one, other in combinations(fork.branches, 2) for name in one & other}
        shared |= {node.id} & inside
        if twice := next((name for name in self.order if name in shared), None):
            message = f"The branches that part at {node.name} would each run {twice}."
            advice = "Lead them all to a `join` gate first, or give each a step of its own."
            self._report(twice, "missing_join", message, advice)
            return
        for name in inside:
            for source, how in self.sources[name]:
                if source not in inside and (source, how) not in ways_in:
                    message = f"{source} leads into one of the branches that part at {node.name}."
                    self._report(name, "crossed_branch", message, f"Lead it to {node.name}.")
            for other in set(self.nodes[name].targets()) - inside - {fork.join}:
                if self.nodes[other].kind == "join":
                    message = f"The branches that part at {node.name} meet at {fork.join} alone."
                    advice = (
                        f"Make {other} another kind of step. A branch that leaves stops the rest."
                    )
                    self._report(other, "missing_join", message, advice)
            if fork.join and (ends := sorted(self.nodes[name].ends_well_on)):
                message = f"{name} can end `{ends[0]}` and never reach {fork.join}."
                self._report(name, "missing_join", message, f"Lead it to {fork.join}.")

    def certain(self) -> dict[str, set[str]]:
        """For each step, those that have always run by the time that it does."""
        ran = {name: set() if name in self.starts else set(self.nodes) for name in self.nodes}
        while sum(self._narrow(ran, name) for name in self.order if name not in self.starts):
            pass
        return ran

    def _narrow(self, ran: dict[str, set[str]], name: str) -> bool:
        ways = [self._by_way_of(ran, name, source) for source, _ in self.sources[name]]
        narrowed = set.intersection(ran[name], *ways)
        has_changed, ran[name] = narrowed != ran[name], narrowed
        return has_changed

    def _by_way_of(self, ran: dict[str, set[str]], name: str, source: str) -> set[str]:
        """At a join, what each of the other branches has always run counts too."""
        known = ran[source] | {source}
        for (origin, _), fork in self.forks.items():
            arrives = source == origin or any(source in each for each in fork.branches)
            if fork.join == name and arrives:
                for branch in fork.branches:
                    lasts = [last for last, _ in self.sources[name] if last in branch]
                    if lasts and source not in branch:
                        known |= set.intersection(*(ran[last] | {last} for last in lasts))
        return known
