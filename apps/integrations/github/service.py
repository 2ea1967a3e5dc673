import re
from collections.abc import Iterator
from urllib.parse import quote, unquote_to_bytes, urlsplit

from apps.core.errors import Problem
from apps.core.signatures import require_hmac
from apps.core.text import digest
from apps.integrations import readings
from apps.integrations.contract import (
    Account,
    Field,
    Headers,
    Hook,
    Inspection,
    Place,
    Service,
    services,
)
from apps.integrations.github import inspection
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.forge import GitHubForge
from apps.integrations.github.shapes import Repository, User
from apps.integrations.github.tracker import GitHubTracker
from apps.integrations.models import Connection

_FORM_FIELD = b"payload="


class GitHub(Service):
    name = "github"
    title = "GitHub"
    default_url = "https://api.github.com"
    place_noun = "repository"
    handle_advice = "Give their login."
    past_the_api = "(?<=/api/v3)/.*"
    fields = (
        Field("token", "A token with the `repo` scope, if there is no App.", "RENSEI_GITHUB_TOKEN"),
        Field("app_id", "The App's ID.", "RENSEI_GITHUB_APP_ID", secret=False),
        Field("private_key", "The text of the App's .pem file.", "RENSEI_GITHUB_PRIVATE_KEY"),
        Field(
            "installation_id",
            "Needed only if the App is installed more than once.",
            "RENSEI_GITHUB_INSTALLATION_ID",
            secret=False,
        ),
        Field("webhook_secret", "The webhook's secret.", "RENSEI_GITHUB_WEBHOOK_SECRET"),
    )
    hook_advice = (
        "Add it in the App's settings, or under Settings > Webhooks of the repository or its "
        "organization. Choose the events Issues, Issue comments, Pull requests, Pull request "
        "reviews, Check runs and Statuses."
    )
    tracker = GitHubTracker
    forge = GitHubForge

    def is_hosted_at(self, url: str) -> bool:
        return bool(re.fullmatch(r"https://api\.(github|[a-z0-9-]+\.ghe)\.com", url))

    def hosted_api_of(self, host: str) -> str:
        if host.endswith(".ghe.com"):
            return f"https://api.{host.removeprefix('api.')}"
        return super().hosted_api_of(host)

    def find_api(self, url: str) -> str:
        """A proxy can serve the API at any path. Asked with no credential, the API says 401."""
        if url.endswith("/api/v3") or urlsplit(url).netloc.endswith(".ghe.com"):
            return url
        try:
            client = GitHubClient(Connection(url=url))
            reply = client.exchange("GET", "/user", follow_redirects=False)
        except Problem:
            return url  # The credential's check will say what is wrong with the address as given.
        is_api = reply.status_code == 401 and b'"documentation_url"' in reply.content
        return url if is_api else urlsplit(url)._replace(path="/api/v3").geturl()

    def inspect(self, connection: Connection) -> Inspection:
        return inspection.inspect(connection)

    def places(self, connection: Connection) -> Iterator[Place]:
        client = GitHubClient(connection)
        if client.is_app:
            found = client.each(Repository, "/installation/repositories", under="repositories")
        else:
            found = client.each(Repository, "/user/repos")
        return (Place(each.full_name, each.full_name) for each in found if not each.archived)

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        if not (login := re.fullmatch(r"@?([\w-]+(\[bot\])?)", handle)):
            return None
        user = GitHubClient(connection).find(User, f"/users/{quote(login[1])}")
        return user.account if user and user.type != "Organization" else None

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        secret = connection.credentials.get("webhook_secret", "")
        require_hmac(headers.get("X-Hub-Signature-256"), secret, body, prefix="sha256=")
        if body.startswith(_FORM_FIELD):  # A repository's webhook is a form unless told otherwise.
            body = unquote_to_bytes(body.removeprefix(_FORM_FIELD).replace(b"+", b" "))
        key = headers.get("X-GitHub-Delivery") or digest(body)
        return Hook(key, headers.get("X-GitHub-Event", ""), readings.parse(body))


services.register(GitHub.name, GitHub())
