"""What the rows of a list show: short lengths of time, and where each leads."""

from datetime import datetime

from django import template
from django.urls import reverse
from django.utils import timezone

from apps.sessions.models import Session

register = template.Library()

_UNITS = [("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)]


def _parts(seconds: float) -> list[str]:
    """From the largest unit that it reaches."""
    parts: list[str] = []
    left = round(max(seconds, 0))
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}")
    return parts or ["0s"]


def span(seconds: float) -> str:
    return " ".join(_parts(seconds)[:2])


@register.filter
def span_until(start: datetime, end: datetime) -> str:
    return span((end - start).total_seconds())


@register.filter
def age(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    return "just now" if seconds < 60 else f"{_parts(seconds)[0]} ago"


@register.filter
def session_url(session: Session) -> str:
    return reverse("session" if session.ended_at else "session-watch", args=[session.id])


@register.filter
def untagged(handle: str | None) -> str:
    """A session from before agents had handles has none."""
    return (handle or "agent").partition(".")[0]
