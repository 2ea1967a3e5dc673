"""What programs print and agents do, as a page shows it."""

import re

from django import template

from apps.console.unseen import spelt_out
from apps.core.text import clip, one_line
from apps.runner.terminal.escapes import without_escapes
from apps.runner.terminal.rendering import call_in_a_line
from apps.sessions.models import Activity

register = template.Library()
register.filter("spelt_out", spelt_out)
register.filter("clip", clip)


@register.filter
def printed(text: str) -> str:
    """Without its colours and its movements of the cursor."""
    return spelt_out(re.sub(r"\r+\n?", "\n", without_escapes(text)))


@register.filter
def gist(activity: Activity) -> str:
    if activity.kind == "tool_call":
        return spelt_out(call_in_a_line(activity.text))
    return one_line(printed(activity.text[:1000]))


@register.filter
def in_words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def logged(activity: Activity) -> str:
    """Output comes in pieces that run on. An error is a line of its own."""
    return printed(activity.text if activity.kind == "output" else f"{activity.text}\n")
