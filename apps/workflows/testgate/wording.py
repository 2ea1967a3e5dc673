"""What people and agents are told about a test step, and about a change's tests."""

from collections.abc import Iterable, Sequence

from apps.core.text import one_line
from apps.workflows.models import Step
from apps.workflows.testgate.flags import Flags
from apps.workflows.testgate.suites import WHOLE
from apps.workflows.testgate.trials import Trial

IN_A_LINE, IN_A_LIST = 5, 50


def listed(names: Sequence[str], limit: int = IN_A_LINE) -> str:
    more = f", and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def why_it_failed(trial: Trial, *, base: str) -> str:
    suite = "" if trial.suite == WHOLE else f"Suite {trial.suite}: "
    reason, about_the_base = trial.last.reason, _about_the_base(trial, base[:8])
    stop = "." if about_the_base and not reason.endswith(".") else ""
    return f"{suite}{reason}{stop} {about_the_base}".strip()


def _about_the_base(trial: Trial, base: str) -> str:
    if trial.on_base is None:
        return ""
    if trial.base == "green":
        return f"They pass on the base, {base}."
    if trial.base == "unknown":
        return f"The base, {base}, gave no answer: {one_line(trial.on_base.reason)}"
    red, new = f"The base, {base}, was already red.", trial.new_failures
    if new is None or not trial.failures:
        return f"{red} The output does not show which failures are new."
    old = [name for name in trial.failures if name not in new]
    fresh = f"New failures: {listed(new)}." if new else "No failure that the output names is new."
    return f"{red} {fresh}" + (f" Failing there too: {listed(old)}." if old else "")


def flags_in_words(flags: Flags, limit: int = IN_A_LINE) -> list[str]:
    kinds = {
        "Tests deleted or renamed": flags.deleted,
        "Tests given a skip or only marker": flags.skipped,
        "Tests edited": flags.edited,
        "Test configuration changed": flags.configuration,
    }
    lines = [f"{kind}: {listed(names, limit)}." for kind, names in kinds.items() if names]
    if flags.is_partial:
        lines.append("The change is too large to read in full, so it may do more to its tests.")
    return lines


def flakes_in_words(steps: Iterable[Step], commit: str, limit: int = IN_A_LINE) -> list[str]:
    tests = (s for s in steps if s.kind == "repo.test" and s.output.get("head_sha") == commit)
    flakes = list(dict.fromkeys(name for step in tests for name in step.output.get("flakes", [])))
    if not flakes:
        return []
    return [
        f"Flaky (failed, then passed on the same commit): {listed(flakes, limit)}. "
        "That spent no retry, and does not count against the model."
    ]


def scope_in_words(step: Step) -> list[str]:
    """Nothing, if the environment has no suites."""
    ran, skipped = step.output.get("suites_run", []), step.output.get("suites_skipped", [])
    if len(ran) + len(skipped) < 2:
        return []
    left = [f"Not run, since the change does not call for them: {', '.join(skipped)}."]
    return [f"Ran: {', '.join(ran)}.", *(left if skipped else [])]
