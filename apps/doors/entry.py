"""Who is at a door: a session with its token, or an outside coordinator with its spawn key."""

import asyncio
import gc
from importlib import import_module
from types import ModuleType

from django.conf import settings
from starlette.requests import Request

from apps.core import rates
from apps.core.errors import Forbidden
from apps.core.threads import in_thread
from apps.runner.protocol import AGENT_ROUTES
from apps.sessions.selectors import presented_token, request_key
from apps.swarm.callers import Caller, agent_in_session, agent_with_key

_loaded: dict[str, ModuleType] = {}


async def caller_at(request: Request) -> Caller:
    """Raises a `Problem` that says what credential is wanted."""
    _require_our_origin(request)
    is_inside = request.scope["path"].startswith(f"{AGENT_ROUTES}/")
    find = agent_in_session if is_inside else agent_with_key
    agent = await in_thread(find, presented_token(request.headers))
    if not is_inside:
        rates.signed_in.count(agent.key_id)
    return Caller(agent, request_key(request.headers))


def _require_our_origin(request: Request) -> None:
    """A page of another site must not reach a door through its visitor's browser."""
    origin = request.headers.get("origin")
    if origin not in (None, settings.RENSEI_URL, settings.RENSEI_PUBLIC_URL):
        raise Forbidden("foreign_origin", "This door is not for other sites' pages.")


async def on_first_use(module: str) -> ModuleType:
    """An SDK takes a second or two to load, which would otherwise delay every `rensei up`."""
    if module not in _loaded:
        _loaded[module] = await asyncio.to_thread(import_module, module)
        gc.freeze()  # Or each full collection would walk all of it, and stall a call.
    return _loaded[module]
