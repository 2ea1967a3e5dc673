"""Objections that upper floors may raise, beyond the policy's. Each returns its reason, or None."""

from collections.abc import Callable

from apps.core.registry import Registry
from apps.policy.vocabulary import Caller
from apps.runner.protocol import ToolCall

call_checks: Registry[Callable[[Caller, ToolCall], str | None]] = Registry("check")
"""Asked in a ruling's unit, once the policy has allowed the call. An agent is waiting."""

pass_checks: Registry[Callable[[Caller], str | None]] = Registry("check")
"""Asked as an agent calls `finish` with `passed`, and again as its session ends."""


def objection_to_call(caller: Caller, call: ToolCall) -> tuple[str, str] | None:
    """The name of the first check that objects, and its reason."""
    reasons = ((name, call_checks[name](caller, call)) for name in call_checks)
    return next(((name, reason) for name, reason in reasons if reason), None)


def objection_to_pass(caller: Caller) -> str | None:
    return next(filter(None, (pass_checks[name](caller) for name in pass_checks)), None)
