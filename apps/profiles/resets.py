"""When a provider says that its limit will lift. Each says it in a way of its own."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from apps.profiles.faults import Complaint

_NUMBER = r"\d{1,15}(?:\.\d{1,12})?"
_SPAN = re.compile(rf"({_NUMBER})(ms|s|m|h|d)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EARLIEST_EPOCH = 10**9
_IN_THE_BODY = (
    re.compile(r'"retryDelay":\s*"([\d.]+s)"'),
    re.compile(rf"try again in ((?:{_SPAN.pattern})+)"),
    re.compile(r"regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC"),
)


def seconds_to_reset(complaint: Complaint, now: datetime) -> float | None:
    """None if the provider does not say."""
    for stated in _statements(complaint):
        if (seconds := _seconds(stated, now)) is not None:
            return seconds
    used_up = (_seconds(stated, now) for stated in _resets_of_used_up_limits(complaint))
    return max((seconds for seconds in used_up if seconds is not None), default=None)


def _statements(complaint: Complaint) -> Iterator[str]:
    """What is said about this very call, the most exact first."""
    yield f"{complaint.headers.get('retry-after-ms', '')}ms"
    yield complaint.headers.get("retry-after", "")
    text = complaint.body.decode(errors="replace")
    yield from (found[1] for pattern in _IN_THE_BODY if (found := pattern.search(text)))


def _resets_of_used_up_limits(complaint: Complaint) -> Iterator[str]:
    """Every limit's reset is sent, beside what remains of it. One with room is not the cause."""
    for name, stated in complaint.headers.items():
        remaining = complaint.headers.get(name.replace("reset", "remaining"), "0")
        if "ratelimit" in name and "reset" in name and remaining == "0":
            yield stated


def _seconds(stated: str, now: datetime) -> float | None:
    """From a count of seconds, a Unix time, a span such as `6m0s`, or a date."""
    if re.fullmatch(_NUMBER, stated):
        number = float(stated)
        return number - now.timestamp() if number >= _EARLIEST_EPOCH else number
    if stated and not _SPAN.sub("", stated):
        return sum(float(count) * _SECONDS_IN[unit] for count, unit in _SPAN.findall(stated))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(stated.replace(" at ", " "))
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return None
