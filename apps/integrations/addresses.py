"""From the address that a person pastes to the one where the service's API is."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from apps.core.errors import Invalid
from apps.integrations.contract import Service
from apps.orgs.access import Person, require_operator


def settled(service: Service, given: str, *, kept: str, actor: Person) -> str:
    """The address to keep. Nothing is called there unless the actor may name it."""
    if kept and given.strip().rstrip("/") in ("", kept):
        return kept
    url = tidied(service, given)
    if f"{kept}/".startswith(f"{url}/api/") or url == kept:
        return kept
    if service.is_hosted_at(url):
        return url
    require_operator(actor, f"connect to {service.title} at another address")
    return service.find_api(url)


def tidied(service: Service, given: str) -> str:
    """Without the page that the browser was on."""
    if not (given := given.strip() or service.default_url):
        raise Invalid("no_url", f"{service.title} needs the address of your site. Give --url.")
    parts = _parts_of(given if "://" in given else f"https://{given}")
    host = parts.netloc.lower()
    if hosted := service.hosted_api_of(host):
        return hosted
    path = re.sub(service.past_the_api, "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{host}{path}"


def _parts_of(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise Invalid("invalid", "The address holds a user name or a password. Leave that out.")
        is_whole = parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url)
        if is_whole and parts.scheme in ("http", "https"):
            return parts
    raise Invalid("invalid", "That is not a web address. Give it as https://HOST, in ASCII.")
