"""Agent cards: the platform's, one for each published card, and one for each mailbox."""

from importlib.metadata import version
from urllib.parse import urlsplit

from a2a.types import a2a_pb2 as a2a
from django.conf import settings
from starlette.requests import Request

from apps.agents.models import AgentCard
from apps.agents.selectors import card_named, latest_cards
from apps.core.errors import Invalid, NotFound
from apps.doors.a2a.address import Address
from apps.runner.protocol import DOOR_HOST_HEADER
from apps.swarm import mailbox, selectors
from apps.swarm.callers import Caller

VERSIONS = ("1.0", "0.3")

_RELEASE = version("rensei")
_MODES = ("text/plain", "application/json")
_BEARER = a2a.HTTPAuthSecurityScheme(
    scheme="bearer", description="A spawn key, from `rensei keys create NAME --spawn`."
)
_DISPATCH = a2a.AgentSkill(
    id="rensei:dispatch",
    name="Dispatch a coding agent",
    description=(
        "A message starts an agent in a sandbox, with the text as its goal. The metadata's `card` "
        "names its role; the extended agent card lists them. Its result is the task's artifact."
    ),
    tags=["coding"],
)
_WRITE = a2a.AgentSkill(
    id="rensei:message",
    name="Write to an agent at work",
    description="A message whose metadata has `to`, a handle, goes to that agent's mailbox.",
    tags=["mailbox"],
)


def base_url(address: Address, request: Request) -> str:
    """Where this caller reaches us. A session has a loopback port of its own."""
    if address.is_inside and (door := request.headers.get(DOOR_HOST_HEADER)):
        return f"http://{door}"
    is_local = request.headers.get("host") == urlsplit(settings.RENSEI_URL).netloc
    return str(settings.RENSEI_URL if is_local else settings.RENSEI_PUBLIC_URL)


def platform_card(base: str) -> a2a.AgentCard:
    """The same for everyone: it reads nothing from the database."""
    about = "Runs coding agents on your project's repositories, within your key's limits."
    card = _card("Rensei", about, url=f"{base}/a2a", skills=[_DISPATCH, _WRITE])
    card.capabilities.extended_agent_card = True
    return card


def card_at(caller: Caller, address: Address, base: str) -> a2a.AgentCard:
    caller.require_tool("a2a_list_agents")
    if address.card:
        card, url = _published(address.card), f"{base}/a2a/cards/{address.card}"
        skill = _skill_of(card)
        return _card(card.name, skill.description, url=url, skills=[skill], at=str(card.version))
    if address.handle:
        agent = selectors.agent_named(address.handle, seen_by=caller.agent)
        mailbox.require_mailbox(agent)
        about = "An agent at work in this project. A message goes to its mailbox."
        skill = a2a.AgentSkill(id="mailbox", name="Mailbox", description=about, tags=[agent.kind])
        return _card(agent.handle, about, url=f"{base}/a2a/agents/{agent}", skills=[skill])
    extended = platform_card(base)
    extended.skills.extend(map(_skill_of, latest_cards()))
    return extended


def _published(name: str) -> AgentCard:
    try:
        return card_named(name)
    except Invalid:
        raise NotFound("card (the extended agent card at /a2a lists them)") from None


def _skill_of(card: AgentCard) -> a2a.AgentSkill:
    about = card.description or f"An agent for {card.work_type} work."
    return a2a.AgentSkill(id=card.name, name=card.name, description=about, tags=[card.work_type])


def _card(
    name: str, about: str, *, url: str, skills: list[a2a.AgentSkill], at: str = _RELEASE
) -> a2a.AgentCard:
    return a2a.AgentCard(
        name=name,
        description=about,
        version=at,
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=each)
            for each in VERSIONS
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes={"bearer": a2a.SecurityScheme(http_auth_security_scheme=_BEARER)},
        security_requirements=[a2a.SecurityRequirement(schemes={"bearer": a2a.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=skills,
    )
