"""The providers that a profile can name. The CLI reads this too, so it needs no Django."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from apps.runner.protocol import Wire

ANTHROPIC_VERSION = "2023-06-01"


@dataclass(frozen=True)
class Provider:
    wire: Wire
    base_url: str
    """As the provider's own SDK spells it: with `/v1` for OpenAI, without for the others."""
    key_variables: tuple[str, ...]


PROVIDERS = {
    "anthropic": Provider(Wire.ANTHROPIC, "https://api.anthropic.com", ("ANTHROPIC_API_KEY",)),
    "openai": Provider(Wire.OPENAI_RESPONSES, "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "google": Provider(
        Wire.GEMINI,
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "local": Provider(Wire.OPENAI_CHAT, "", ("RENSEI_MODEL_KEY",)),
}


def usual_wire(provider: str, base_url: str) -> Wire:
    """A server that stands in for OpenAI can be relied on for Chat Completions and no more."""
    return Wire.OPENAI_CHAT if provider == "openai" and base_url else PROVIDERS[provider].wire


def api_root(wire: Wire, base_url: str) -> str:
    """The URL that routes such as `/models` hang from, whether or not the version was given."""
    url = base_url.rstrip("/")
    if wire is Wire.ANTHROPIC:
        return url.removesuffix("/v1") + "/v1"
    if wire is Wire.GEMINI:
        return url.removesuffix("/v1beta") + "/v1beta"
    return url if urlsplit(url).path else f"{url}/v1"


def auth_headers(wire: Wire, key: str) -> dict[str, str]:
    always = {"anthropic-version": ANTHROPIC_VERSION} if wire is Wire.ANTHROPIC else {}
    if not key:
        return always
    if wire is Wire.ANTHROPIC:
        return {**always, "x-api-key": key}
    return {"x-goog-api-key": key} if wire is Wire.GEMINI else {"authorization": f"Bearer {key}"}
