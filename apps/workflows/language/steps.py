"""From one step's definition to its node: its kind, its settings, and where it leads."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from apps.workflows.language import expressions, registry
from apps.workflows.language.actions import Invoke, Values
from apps.workflows.language.controls import CONTROLS, DEFAULT, GATES, Call, Switch, Timed
from apps.workflows.language.grammar import END, FAIL, GroupDefinition, StepDefinition
from apps.workflows.language.graph import Node
from apps.workflows.language.mistakes import closest, suggest
from apps.workflows.language.reading import read
from apps.workflows.language.shapes import Shape, type_of_ports
from apps.workflows.language.signatures import BLOCKED, TIMEOUT, Signature
from apps.workflows.language.source import Location, Source
from apps.workflows.language.types import ANY_OBJECT, INTEGER, STRING, Type, given_by

UNKNOWN = "unknown"
"""The kind of a step that has been reported, and of which nothing more can be told."""

_AS_BOOLEANS = {"true": "yes", "false": "no"}
_MAX_CASE_CHARACTERS = 60
_MAX_BRANCHES = 20


class StepReader:
    def __init__(
        self,
        source: Source,
        step: StepDefinition,
        place: Location,
        *,
        group: str,
        siblings: Collection[str],
        groups: Mapping[str, GroupDefinition],
    ) -> None:
        self.source, self.step, self.place = source, step, place
        self.prefix, self.siblings, self.groups = group and f"{group}/", siblings, groups
        self.type = getattr(step, "type", UNKNOWN)
        self.section = "gateConfig" if step.gate_config and len(step.gate_config) > 1 else "config"

    def node(self) -> Node:
        settings = {**self.step.config, **(self.step.gate_config or {})}
        kind, signature = self._kind(settings)
        config: Shape = Shape.model_construct()
        if signature is None:
            signature = Signature(Shape, (UNKNOWN, *self.step.branches))
        else:
            config, settings = read(self.source, signature.config, settings, self._settings_place)
        outcomes = self._outcomes(signature, config)
        written = self._branches(kind, outcomes, config)
        self._require_coverage(kind, outcomes, written)
        ends_well_on = {outcome for outcome, to in written.items() if to == (END,)}
        return Node(
            id=self.prefix + self.step.id,
            type=self.type,
            kind=kind,
            signature=signature,
            config=config,
            settings=settings,
            outcomes=outcomes,
            edges={
                outcome: tuple(self.prefix + name.removeprefix("=") for name in to)
                for outcome, to in written.items()
                if to and to[0] not in (END, FAIL)
            },
            ends_well_on=frozenset(ends_well_on | ({outcomes[0]} - {*written, DEFAULT})),
            written=frozenset(written),
            output=self._output(signature, config, outcomes),
            labels=self.step.edge_labels,
            place=self._settings_place,
        )

    @property
    def _settings_place(self) -> Location:
        only_names_a_gate = self.step.gate_config is not None and not self.step.config
        return (*self.place, "gateConfig" if only_names_a_gate else self.section)

    def _report(self, within: Location, code: str, message: str, advice: str) -> None:
        self.source.report((*self.place, *within), code, message, advice)

    def _kind(self, settings: dict[str, Any]) -> tuple[str, Signature | None]:
        if self.type == UNKNOWN:
            return UNKNOWN, None
        if (self.type == "gate") != (self.step.gate_config is not None):
            message = "A gate has a `gateConfig`, and no other step has one."
            self._report(("type",), "invalid_value", message, "Correct the one or the other.")
            return UNKNOWN, None
        for key in sorted(self.step.config.keys() & (self.step.gate_config or {}).keys()):
            self._report(("config", key), "duplicate_key", f"`{key}` is given twice.", "Keep one.")
        match self.type:
            case "action":
                return self._verb(settings)
            case "gate":
                return self._one_of(GATES, "gate", settings, ("gateConfig", "gateType"))
            case "condition":
                if isinstance(bare := settings.get("expression"), str) and "{{" not in bare:
                    settings["expression"] = f"{{{{ {bare} }}}}"
                is_switch = closest(str(settings.get("mode")), ["switch"]) or "cases" in settings
                kind = "switch" if is_switch else "boolean"
                return kind, CONTROLS[kind]
        return self.type, CONTROLS[self.type]

    def _one_of(
        self, known: Mapping[str, Signature], noun: str, settings: dict[str, Any], at: Location
    ) -> tuple[str, Signature | None]:
        key = str(at[-1])
        if key not in settings and (slip := closest(key, settings)):
            advice = f"Did you mean `{key}`?"
            self._report((at[0], slip), "unknown_key", f"`{slip}` is no key here.", advice)
            settings[key] = settings.pop(slip)
        name = str(settings.pop(key, None) or "")
        if name not in known:
            message = f"There is no {noun} `{name}`." if name else f"`{key}` is missing."
            self._report(at, f"unknown_{noun}", message, suggest(name, known))
            name = closest(name, known) or UNKNOWN
        return name, known.get(name)

    def _verb(self, settings: dict[str, Any]) -> tuple[str, Signature | None]:
        installed, at = registry.installed(), ("config", "action")
        major = None
        if isinstance(spelling := settings.get("action"), str):
            settings["action"], major = registry.unpinned(spelling)
            if why := installed.broken.get(plugin := settings["action"].partition(".")[0]):
                advice = "Repair its package, and start Rensei again."
                self._report(at, "unknown_plugin", f"{plugin} did not load: {why}.", advice)
                return UNKNOWN, None
        found = len(self.source.mistakes)
        verb, signature = self._one_of(installed.verbs, "verb", settings, at)
        if signature and major not in (None, signature.major):
            message = f"{verb} is installed at version {signature.major}, not {major}."
            self._report(at, "wrong_version", message, f"Pin @{signature.major}, or upgrade it.")
        # A stored workflow whose plugin has gone must not run the verb that looks most like it.
        return verb if len(self.source.mistakes) == found else UNKNOWN, signature

    def _outcomes(self, signature: Signature, config: Shape) -> tuple[str, ...]:
        if not isinstance(config, Switch):
            return signature.outcomes
        cases = config.cases or [
            each for each in self.step.branches if each not in (DEFAULT, BLOCKED)
        ]
        if any(not 0 < len(case) <= _MAX_CASE_CHARACTERS for case in cases):
            message = f"A case has 1 to {_MAX_CASE_CHARACTERS} characters."
            self._report(("config", "cases"), "invalid_value", message, "Rename it.")
        return tuple(dict.fromkeys([DEFAULT, *cases, BLOCKED]))

    def _branches(
        self, kind: str, outcomes: tuple[str, ...], config: Shape
    ) -> dict[str, tuple[str, ...]]:
        step = self.step
        written = {}
        for key, names in step.branches.items():
            outcome = _AS_BOOLEANS.get(key.lower(), key) if kind == "boolean" else key
            if found := self._outcome(outcome, outcomes, ("branches", key)):
                written[found] = self._targets(names, ("branches", key))
        handle = step.default_handle and self._outcome(
            step.default_handle, outcomes, ("defaultHandle",)
        )
        if step.next:
            usual = handle if handle and kind != "switch" else outcomes[0]
            self._add(written, usual, self._targets(step.next, ("next",)), ("next",))
        if kind == "switch" and handle and handle != DEFAULT and handle in written:
            self._add(written, DEFAULT, written[handle], ("defaultHandle",))
        if isinstance(config, Timed):
            self._add_timeout(written, kind, config, outcomes[0])
        return written

    def _add(
        self, written: dict[str, tuple[str, ...]], outcome: str, to: tuple[str, ...], at: Location
    ) -> None:
        if written.setdefault(outcome, to) is not to:
            message = f"`{at[-1]}` and the branch `{outcome}` say the same thing."
            self._report(at, "duplicate_branch", message, "Keep one.")

    def _add_timeout(
        self, written: dict[str, tuple[str, ...]], kind: str, config: Timed, usual: str
    ) -> None:
        at = (self.section, "onTimeout")
        how, _, target = config.on_timeout.partition(":")
        if how == "branch":
            self._add(written, TIMEOUT, self._targets([target.strip()], at), at)
        elif how == "skip" and kind == "signoff":
            message = "Nothing merges without a sign-off, so it cannot be skipped."
            self._report(at, "invalid_value", message, "Use `error` or `branch:ID`.")
        elif how == "skip":
            self._add(written, TIMEOUT, written.get(usual, (END,)), at)
        is_given = any("timeout" in key.lower() for key in self._keys() if key != "onTimeout")
        if TIMEOUT in written and not is_given and kind != "ci":
            message = f"{self.step.id} has a branch for a timeout, and no timeout."
            self._report((self.section,), "missing_key", message, "Add `timeoutSeconds`.")

    def _keys(self) -> list[str]:
        return [*self.step.config, *(self.step.gate_config or {})]

    def _outcome(self, outcome: str, outcomes: tuple[str, ...], at: Location) -> str | None:
        if outcome in outcomes:
            return outcome
        message, advice = f"{self.step.id} never ends `{outcome}`.", suggest(outcome, outcomes)
        self.source.report((*self.place, *at), "unknown_outcome", message, advice, key=True)
        return closest(outcome, outcomes) or outcome

    def _targets(self, names: list[str], at: Location) -> tuple[str, ...]:
        """A step is marked with `=`, since one may be called `end`."""
        if len(names) == 1 and names[0] in (END, FAIL) and names[0] not in self.siblings:
            return (names[0],)
        if len(names) > _MAX_BRANCHES or len(set(names)) < len(names):
            message = f"At most {_MAX_BRANCHES} different steps run side by side."
            self._report(at, "invalid_value", message, "Name each once, or fan out a group.")
        found = []
        for index, name in enumerate(names):
            if name not in self.siblings:
                where = (*at, index) if len(names) > 1 else at
                advice = suggest(name, self.siblings)
                self._report(where, "unknown_step", f"There is no step `{name}`.", advice)
            if meant := name if name in self.siblings else closest(name, self.siblings):
                found.append(f"={meant}")
        return tuple(dict.fromkeys(found)) or ((FAIL,) if names else (END,))

    def _require_coverage(
        self, kind: str, outcomes: tuple[str, ...], written: Mapping[str, Any]
    ) -> None:
        """A switch's default is left to the check of types, which knows if it can be needed."""
        if kind in ("boolean", "switch"):
            for outcome in outcomes:
                if outcome not in (*written, DEFAULT, BLOCKED):
                    message = f"{self.step.id} has no branch for `{outcome}`."
                    advice = f"Lead it to a step, to `{END}` or to `{FAIL}`."
                    self._report(("branches",), "missing_branch", message, advice)

    def _output(self, signature: Signature, config: Shape, outcomes: tuple[str, ...]) -> Type:
        given = given_by(signature.output) if signature.outcomes[0] != UNKNOWN else ANY_OBJECT
        if isinstance(config, Invoke):
            given = replace(given, fields={**given.fields, "data": type_of_ports(config.outputs)})
        elif isinstance(config, Values):
            given = ANY_OBJECT  # Until the types of its expressions are known.
        elif isinstance(config, Call):
            given = self._output_of_group(config)
        always = {"outcome": Type("string", choices=outcomes), "summary": STRING}
        return replace(given, fields={**always, **given.fields})

    def _output_of_group(self, call: Call) -> Type:
        if (group := self.groups.get(name := getattr(call, "ref", ""))) is None:
            if name:
                advice = suggest(name, self.groups, otherwise="Define it under spec.groups.")
                self._report(
                    ("config", "ref"), "unknown_group", f"There is no group `{name}`.", advice
                )
            return ANY_OBJECT
        one = type_of_ports(group.outputs)
        if "forEach" not in self.step.config:
            return one
        each = replace(one, fields={"outcome": STRING, **one.fields})
        return Type("object", fields={"results": Type("list", items=each), "failures": INTEGER})


def names_our_data(value: Any) -> bool:
    """Whether `{{` in a setting that takes no expression was meant as one."""
    ours = re.compile(r"\{\{[^}]{0,300}\b(trigger|nodes|inputs|run)[.\[]")
    return any(ours.search(text) for text in expressions.texts_in(value))
