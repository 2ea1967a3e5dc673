"""The holdout's figures in words, for the page and the command line. It needs no Django."""

from collections.abc import Mapping
from typing import Any

HEADINGS = ["Per ticket", "With memory", "Without", "Difference", "Finding"]
_MEASURES = {
    "turns": ("Turns", "{:{sign}.1f}"),
    "first_pass_rate": ("First-pass rate", "{:{sign}.0%}"),
    "cost_usd": ("Cost in dollars", "{:{sign}.2f}"),
}
_VERDICTS = {
    "not_measured": "Not measured",
    "too_few": "Too few tickets to tell",
    "unclear": "No difference shown",
    "better": "Better with memory",
    "worse": "Worse with memory",
}


def row_for(measure: Mapping[str, Any]) -> list[str]:
    label, style = _MEASURES[measure["name"]]

    def shown(estimate: Mapping[str, float] | None, sign: str = "") -> str:
        if estimate is None:
            return "-"
        value, low, high = (style.format(estimate[n], sign=sign) for n in ("value", "low", "high"))
        return f"{value} ({low} to {high})"

    groups = map(shown, [measure["with_memory"], measure["without_memory"]])
    return [label, *groups, shown(measure["difference"], "+"), _VERDICTS[measure["verdict"]]]
