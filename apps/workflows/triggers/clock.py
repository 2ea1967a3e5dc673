"""When a schedule is due. Times go in and out in UTC, where no hour comes twice."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_due(schedule: str, zone: str, *, after: datetime) -> datetime:
    times = (each.astimezone(UTC) for each in CronSim(schedule, after.astimezone(ZoneInfo(zone))))
    # Asked during an hour's second pass, cronsim offers a time in its first.
    return next(each for each in times if each > after)


def last_due(schedule: str, zone: str, *, since: datetime, until: datetime) -> datetime:
    """The latest due time up to `until`, given that `since` is one."""
    earlier = CronSim(schedule, until.astimezone(ZoneInfo(zone)), reverse=True)
    latest = max(since, next(earlier).astimezone(UTC))
    while (following := next_due(schedule, zone, after=latest)) <= until:
        latest = following
    return latest
