"""What a receipt's entries say, in a reviewer's words, and whether the merge was in order."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.verification.entries import Fault

Entry = dict[str, Any]


@dataclass(frozen=True)
class Story:
    head_sha: str
    merge_sha: str
    signed_sha: str
    """The commit that people saw. It differs from the head if their sign-off carried over."""
    signers: list[str]
    summary: dict[str, list[str]]
    """Lines for a person, under their headings."""
    fault: Fault | None


def story_of(entries: list[Entry], *, seal: Entry, names: dict[str, Any]) -> Story:
    """The entries are in the chain's order, and the last is the merge."""
    telling = _Telling(entries, seal, names)
    [merge] = telling.of("pull_request.merged")
    head, (signed, signers) = merge["head_sha"], telling.signoff_of(merge)
    summary = {
        "Run": telling.run(),
        "Ticket": [f"{names['ticket']} {names['title']}"],
        "Workflow": telling.workflow(),
        "Routing": telling.routing(),
        "Rulings": telling.rulings(),
        "Tests": telling.tests(),
        "Approvals": telling.approvals(merge),
        "Sign-off": telling.signoffs(),
        "Merge": telling.merge(merge),
        "Seal": [f"entry {seal['seq']} of org {seal['org']}, at {_when(seal)}"],
        "Key": [seal["key_id"]],
    }
    fault = None
    if not signers:
        fault = Fault("not_signed_off", f"{_short(head)} merged with no sign-off on that commit")
    elif owed := merge.get("approval_owed"):
        fault = Fault("not_approved", f"{_short(head)} merged with no approval at {_flat(owed)}")
    elif not (results := telling.results_on(merge)):
        fault = Fault("not_tested", f"{_short(head)} merged with no test of that commit on record")
    elif any(outcome != "passed" for outcome in results):
        fault = Fault("tests_failed", f"{_short(head)} merged although its tests had not passed")
    lines = {heading: [*map(_flat, said)] or ["none"] for heading, said in summary.items()}
    return Story(head, merge["merge_sha"], signed, signers, lines, fault)


@dataclass(frozen=True)
class _Telling:
    entries: list[Entry]
    seal: Entry
    names: dict[str, Any]

    def of(self, *types: str) -> list[Entry]:
        """Each entry's data, with its type, actor and time."""
        return [
            {**entry["data"], **{name: entry[name] for name in ("type", "actor", "time")}}
            for entry in self.entries
            if entry["type"].startswith(types)
        ]

    def signoff_of(self, merge: Entry) -> tuple[str, list[str]]:
        """The commit that was signed off, and by whom, if that still held for the merged head."""
        signed, covered, signers = "", "", []
        for entry in self._signoff_entries():
            if entry["type"] == "gate.approved":
                signed = covered = entry["head_sha"]
                signers = self._approvers(entry)
            elif entry["type"] == "gate.rejected":
                covered = ""
            elif entry["type"] == "signoff.carried" and entry["signed"] == covered:
                covered = entry["head_sha"]
        holds = covered == merge["head_sha"] and merge.get("signed_off", True)
        return (signed, signers) if holds else ("", [])

    def results_on(self, merge: Entry) -> list[str]:
        """The last word of each suite, and of each of the forge's checks, on the merged head."""
        last = {
            (entry["type"], name): entry["outcome"]
            for entry in self.of("tests.ended", "checks.ended")
            if entry["head_sha"] == merge["head_sha"]
            for name in entry.get("checks") or [entry.get("suite")]
        }
        last |= {("checks.ended", name): "passed" for name in merge.get("checks", [])}
        return [*last.values()]

    def _signoff_entries(self) -> Iterator[Entry]:
        """Changes can be requested at the merge as well, where no gate was opened."""
        kinds = {entry["gate"]: entry["kind"] for entry in self.of("gate.opened")}
        for entry in self.of("gate.approved", "gate.rejected", "signoff.carried"):
            if kinds.get(entry.get("gate"), "signoff") == "signoff":
                yield entry

    def _approvers(self, approval: Entry) -> list[str]:
        votes = [vote for vote in self.of("gate.voted") if vote["gate"] == approval["gate"]]
        return [self._who(vote) for vote in votes or [approval]]

    def _who(self, entry: Entry) -> str:
        return self.names["people"].get(entry["actor"], entry["actor"])

    def run(self) -> Iterator[str]:
        for start in self.of("run.started"):
            yield f"{start['run']}, started by {self._who(start)} at {_when(start)}"
        if bare := sum(not each["sandboxed"] for each in self.of("session.dispatched")):
            yield f"sessions with no sandbox: {bare}"
        if ungoverned := self.of("session.ungoverned"):
            yield f"sessions stopped for acting without a ruling: {len(ungoverned)}"

    def workflow(self) -> Iterator[str]:
        for start in self.of("run.started"):
            yield f"{self.names['workflow']}, revision {_short(start['workflow'])}"

    def routing(self) -> Iterator[str]:
        models = {each["routing"]: each["model"] for each in self.of("session.dispatched")}
        for decision in self.of("routing.decided"):
            candidates, model = decision["candidates"], models.get(decision["decision"])
            chosen = _arm(candidates[decision["chosen"]]) + (f" ({model})" if model else "")
            excluded = (f"not {_arm(c)}: {c['excluded']}" for c in candidates if c["excluded"])
            yield "; ".join([f"{decision['work_type']}: {chosen}", *excluded])

    def rulings(self) -> Iterator[str]:
        sealed = self.seal["data"]
        counts = {"ruling.allowed": 0, "ruling.denied": 0} | {
            kind: count for kind, count in sealed["counts"].items() if kind.startswith("ruling.")
        }
        yield ", ".join(f"{count:,} {kind.partition('.')[2]}" for kind, count in counts.items())
        if allowed := sorted(sealed["allowed"].items()):
            yield "allowed: " + ", ".join(f"{count:,} {action}" for action, count in allowed)
        denials: dict[str, int] = defaultdict(int)
        for denial in self.of("ruling.denied"):
            denials[f"{denial['action']}, by {', '.join(denial['rules']) or 'default'}"] += 1
        yield from (f"denied: {count:,} {what}" for what, count in denials.items())
        if rest := counts["ruling.denied"] - sum(denials.values()):
            yield f"denied: {rest:,} more, which are counted and not carried"
        asked = {each["ask"]: each["action"] for each in self.of("ask.opened")}
        for answer in self.of("ask.answered"):
            call = asked.get(answer["ask"], "a call")
            yield f"a person was asked about {call}: {answer['answer']}, by {self._who(answer)}"
        if sealed["policies"]:
            yield f"under policy {', '.join(map(_short, sealed['policies']))}"

    def tests(self) -> Iterator[str]:
        for entry in self.of("tests.", "checks.ended", "pull_request.merged"):
            on, checks = _short(entry["head_sha"]), ", ".join(entry.get("checks", []))
            suite = entry.get("suite")
            match entry["type"]:
                case "tests.ended":
                    yield f"{entry['outcome']} on {on}: {suite}"
                case "tests.flaked":
                    yield f"needed a second try on {on}: {suite}"
                case "checks.ended":
                    yield f"{entry['outcome']} on {on}: the forge's checks {checks}"
                case "pull_request.merged" if checks:
                    yield f"passed on {on}, at the merge: the forge's checks {checks}"

    def approvals(self, merge: Entry) -> Iterator[str]:
        gates = {each["gate"] for each in self.of("gate.opened") if each["kind"] == "approval"}
        for entry in self.of("gate."):
            if entry.get("gate") not in gates:
                continue
            match entry["type"].removeprefix("gate."):
                case "opened" | "voted":
                    pass
                case "approved":
                    yield f"{', '.join(self._approvers(entry))} approved at {_when(entry)}"
                case "rejected":
                    yield f"{self._who(entry)} rejected at {_when(entry)}"
                case ending:
                    yield f"a request ended unanswered ({ending}) at {_when(entry)}"
        if owed := merge.get("approval_owed"):
            yield f"nobody had approved at {owed} when it merged"

    def signoffs(self) -> Iterator[str]:
        for entry in self._signoff_entries():
            on, when = _short(entry["head_sha"]), _when(entry)
            match entry["type"]:
                case "gate.approved":
                    yield f"{', '.join(self._approvers(entry))} signed off {on} at {when}"
                case "gate.rejected":
                    yield f"{self._who(entry)} requested changes to {on} at {when}"
                case _:
                    signed, base = _short(entry["signed"]), _short(entry["base_sha"])
                    yield f"carried over from {signed} to {on}: the same patch, on base {base}"

    def merge(self, merge: Entry) -> Iterator[str]:
        into = f"{self.names['base_branch']} of {self.names['repository']}"
        yield f"{_short(merge['head_sha'])} into {into} at {_when(merge)}"
        by = ", by a person or a queue on the forge" if "merged_by" in merge else ""
        yield f"as {merge['merge_sha']}{by}"


def _arm(candidate: dict[str, Any]) -> str:
    return " on ".join(filter(None, [candidate["harness"], candidate["profile"]]))


def _short(digest: str) -> str:
    return digest[:12]


def _when(entry: Entry) -> str:
    return f"{entry['time'][:19].replace('T', ' ')} UTC"


def _flat(line: str) -> str:
    """An agent chooses the name of an action that is denied. It must not pass for another line."""
    return "".join(character if character.isprintable() else " " for character in line)
