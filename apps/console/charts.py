"""Bar charts, laid out in percentages so that they fit any width with no script."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from apps.console.periods import Period

_GAP = 0.25
"""The part of each bar's column that stays empty."""
_LOWEST_BAR = 1.5
"""In percent. A zero is drawn, so that it differs from a day that has no figure."""


@dataclass(frozen=True)
class Bar:
    label: str
    value: str
    x: float
    width: float
    height: float

    @property
    def y(self) -> float:
        return 100 - self.height


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    top: str
    first: str
    last: str


def chart_of(
    values: Mapping[datetime, float | None],
    period: Period,
    in_words: Callable[[float], str],
    *,
    top: float = 0,
) -> Chart:
    top = top or max(filter(None, values.values()), default=0)
    column = 100 / len(values)
    bars = [
        Bar(
            label=period.name_of(start),
            value=in_words(value),
            x=column * (place + _GAP / 2),
            width=column * (1 - _GAP),
            height=max(100 * value / (top or 1), _LOWEST_BAR),
        )
        for place, (start, value) in enumerate(values.items())
        if value is not None
    ]
    first, last = period.name_of(min(values)), period.name_of(max(values))
    return Chart(bars, in_words(top) if bars and top else "", first, last)
