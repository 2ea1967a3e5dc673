"""The design system's small parts."""

from django import template
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()

_TONES = {
    "good": ["succeeded", "passed", "approved", "allowed", "live", "done", "received", "elapsed"],
    "busy": ["running", "nudged", "open", "held"],
    "warn": [
        "waiting",
        "escalated",
        "paused",
        "timeout",
        "blocked",
        "rate_limited",
        "out_of_budget",
        "halted",
        "asked",
    ],
    "bad": ["failed", "denied", "crashed", "timed_out", "setup_failed", "provider_failed"],
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states}


@register.filter
def tone(state: str) -> str:
    return _TONE_OF.get(state, "")


@register.simple_tag
def badge(state: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone(state), state.replace("_", " "))


@register.simple_tag
def icon(name: str) -> SafeString:
    """One of `icons.svg`. It is decoration, so whatever holds it needs words of its own."""
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>',
        static("console/icons.svg"),
        name,
    )
