"""The stretches of time that the fleet is measured over. Hours and days are those of UTC."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from django.utils import timezone
from django.utils.dateformat import format as format_date


@dataclass(frozen=True)
class Period:
    length: int
    unit: Literal["hour", "day"]

    @property
    def label(self) -> str:
        return f"Last {self.length} {self.unit}s"

    @property
    def step(self) -> timedelta:
        return timedelta(days=1) if self.unit == "day" else timedelta(hours=1)

    def starts(self) -> list[datetime]:
        """Of each hour or day in it. The last is the one that is under way."""
        latest = timezone.now().replace(minute=0, second=0, microsecond=0)
        if self.unit == "day":
            latest = latest.replace(hour=0)
        return [latest - self.step * back for back in reversed(range(self.length))]

    def name_of(self, start: datetime) -> str:
        return format_date(start, "j M" if self.unit == "day" else "H:i")


PERIODS = {
    "24h": Period(24, "hour"),
    "7d": Period(7, "day"),
    "30d": Period(30, "day"),
    "90d": Period(90, "day"),
}
DEFAULT_PERIOD = "30d"
