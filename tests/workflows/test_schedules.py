"""When a schedule is due, on the two nights a year when the clocks change."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from apps.workflows.triggers.clock import last_due, next_due

NEW_YORK = "America/New_York"
SPRING = datetime(2026, 3, 8, 7, tzinfo=UTC)  # 02:00 becomes 03:00.
AUTUMN = datetime(2026, 11, 1, 6, tzinfo=UTC)  # 02:00 becomes 01:00.


def due_around(change, schedule, *, hours, zone=NEW_YORK):
    times, margin = [], timedelta(hours=hours)
    due = change - margin
    while (due := next_due(schedule, zone, after=due)) < change + margin:
        times.append(due)
    return times


@pytest.mark.parametrize(
    ("change", "schedule", "hours", "in_utc"),
    [
        (SPRING, "0 9 * * *", 20, "14:00 13:00"),
        (AUTUMN, "0 9 * * *", 20, "13:00 14:00"),
        (SPRING, "30 2 * * *", 24, "07:30 07:00 06:30"),
        (SPRING, "0,30 2,3 * * *", 2, "07:00 07:30"),
        (AUTUMN, "30 1 * * *", 25, "05:30 05:30 06:30"),
        (SPRING, "30 * * * *", 2, "05:30 06:30 07:30 08:30"),
        (AUTUMN, "30 * * * *", 2, "04:30 05:30 06:30 07:30"),
    ],
)
def test_a_time_of_day_comes_once_and_an_interval_keeps_its_pace(change, schedule, hours, in_utc):
    times = due_around(change, schedule, hours=hours)

    assert " ".join(f"{each:%H:%M}" for each in times) == in_utc


@pytest.mark.parametrize("schedule", ["30 1 * * *", "30 2 * * *", "0 1-3 * * *", "*/20 * * * *"])
@pytest.mark.parametrize(
    ("change", "zone"),
    [
        (SPRING, NEW_YORK),
        (AUTUMN, NEW_YORK),
        (datetime(2026, 4, 4, 15, tzinfo=UTC), "Australia/Lord_Howe"),  # By half an hour.
        (datetime(2026, 10, 3, 15, 30, tzinfo=UTC), "Australia/Lord_Howe"),
    ],
)
def test_the_due_times_are_the_same_whenever_one_asks(change, zone, schedule):
    times = due_around(change, schedule, hours=50, zone=zone)

    for minutes in range(-180, 180, 5):
        now = change + timedelta(minutes=minutes)
        [(last, following)] = [pair for pair in pairwise(times) if pair[0] <= now < pair[1]]
        assert next_due(schedule, zone, after=now) == following
        assert last_due(schedule, zone, since=times[0], until=now) == last
