from pathlib import Path

from django.db.models import Max
from ruamel.yaml import YAML

from apps.agents.models import AgentCard
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import save_configuration
from apps.profiles.models import WorkType

CATALOG = Path(__file__).with_name("catalog")
_INHERITED = (
    "description",
    "work_type",
    "profile",
    "runtime",
    "sparse",
    "system_prompt",
    "tool_profile",
    "tools",
    "plugins",
)


@unit_of_work
def publish_card(card: AgentCard, *, actor: Person) -> AgentCard:
    """Add a card, or the next version of one. Sessions from now on use it."""
    require_org_admin(actor, "publish a card")
    validate(card, uniqueness=False)
    make_whole(card)
    card.version = _next_version(card)
    return save_configuration(card, actor=actor)


def make_whole(card: AgentCard) -> None:
    """Fold in what it extends or was forked from, and fill in what every card has."""
    asks_for_ours = bool(card.profile or set(card.all_tools) - {"finish"})
    if card.extends:
        _add_to(card, card.extends)
    if parent := card.extends or card.forked_from:
        for name in _INHERITED:
            setattr(card, name, getattr(card, name) or getattr(parent, name))
        if card.a2a_url in ("", parent.a2a_url):  # A token does not follow a card to another agent.
            card.a2a_url = parent.a2a_url
            card.a2a_secret_name = card.a2a_secret_name or parent.a2a_secret_name
    if card.a2a_url:
        _fit_to_an_outside_agent(card, asks_for_ours=asks_for_ours)
    elif card.a2a_secret_name:
        raise Invalid("invalid", "a2a_secret_name is for an outside agent. Give its a2a_url too.")
    card.runtime = card.runtime or AgentCard.Runtime.ANY
    card.tools = list(dict.fromkeys([*card.tools, "finish"]))


def _add_to(card: AgentCard, parent: AgentCard) -> None:
    card.system_prompt = f"{parent.system_prompt.strip()}\n\n{card.system_prompt}".strip()
    card.tools = [*parent.tools, *card.tools]
    card.plugins = list({p["name"]: p for p in [*parent.plugins, *card.plugins]}.values())


def _fit_to_an_outside_agent(card: AgentCard, *, asks_for_ours: bool) -> None:
    """It brings its own model and tools, so those that the card inherits are dropped."""
    if card.work_type == WorkType.DEVELOPMENT:
        advice = "Give the card another work type, such as research or qa."
        raise Invalid("invalid", f"An outside agent delivers no commits. {advice}")
    if asks_for_ours or card.mcp_servers:
        advice = "Leave out the profile, the tools and the MCP servers."
        raise Invalid("invalid", f"An outside agent brings its own model and tools. {advice}")
    card.profile, card.tool_profile, card.tools = "", "", []


def _next_version(card: AgentCard) -> int:
    lock_until_commit(f"card:{card.org_id}:{card.name}")
    earlier = AgentCard.objects.filter(org=card.org, name=card.name)
    return earlier.aggregate(last=Max("version", default=0))["last"] + 1


@unit_of_work
def install_system_cards() -> None:
    """Publish each card of the catalog that differs from its latest version."""
    for path in sorted(CATALOG.glob("*.yaml")):
        fields = YAML(typ="safe").load(path)
        latest = AgentCard.objects.filter(org=None, name=path.stem).order_by("-version").first()
        if latest is None or any(getattr(latest, name) != fields[name] for name in fields):
            card = AgentCard(org=None, name=path.stem, **fields)
            card.version = _next_version(card)
            validate(card)
            card.save()
