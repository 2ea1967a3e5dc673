"""From the address that a person pastes to the one where the service's API is."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from apps.core.errors import Invalid, Problem
from apps.integrations.contract import Service
from apps.integrations.github.client import GitHubClient
from apps.integrations.models import Connection
from apps.orgs.access import Person, require_operator

_ENTERPRISE_API = "/api/v3"
_PAST_THE_API = {
    "github": "(?<=/api/v3)/.*",
    "gitlab": "(?<=/api/v4)/.*",
    "jira": "^/(?!ex/jira/).*|/rest/.*",
    "linear": "/graphql$",
}


def settled(service: Service, given: str, *, kept: str, actor: Person) -> str:
    """The address to keep. Nothing is called there unless the actor may name it."""
    if kept and given.strip().rstrip("/") in ("", kept):
        return kept
    url = tidied(service, given)
    if url == kept or service.is_hosted_at(url):
        return url
    may_lack_path = service.name == "github" and not url.endswith(_ENTERPRISE_API)
    enterprise = urlsplit(url)._replace(path=_ENTERPRISE_API).geturl()
    if may_lack_path and enterprise == kept:
        return kept
    require_operator(actor, f"connect to {service.title} at another address")
    return enterprise if may_lack_path and not _answers_as_github(url) else url


def tidied(service: Service, given: str) -> str:
    """Without the page that the browser was on."""
    if not (given := given.strip() or service.default_url):
        raise Invalid("no_url", f"{service.title} needs the address of your site. Give --url.")
    parts = _parts_of(given if "://" in given else f"https://{given}")
    host = parts.netloc.lower()
    if makers := urlsplit(service.default_url).netloc:
        site = re.sub(r"^(api|app)\.", "", makers)
        if host in (makers, site, f"www.{site}"):
            return service.default_url
    if service.name == "github" and host.endswith(".ghe.com"):
        return f"https://api.{host.removeprefix('api.')}"
    path = re.sub(_PAST_THE_API.get(service.name, "$"), "", parts.path.rstrip("/"))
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


def _answers_as_github(url: str) -> bool:
    """A proxy can serve the API at any path. Asked with no credential, the API says 401."""
    try:
        reply = GitHubClient(Connection(url=url)).exchange("GET", "/user", follow_redirects=False)
    except Problem:
        return True  # The credential's check will say what is wrong with the address as given.
    return reply.status_code == 401 and b'"documentation_url"' in reply.content
