"""GitLab.com, or a self-managed GitLab, as a tracker and as a forge."""

from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

from django.utils import timezone

from apps.core.signatures import standard_key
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
from apps.integrations.gitlab import signing
from apps.integrations.gitlab.client import GitLabClient, site_of
from apps.integrations.gitlab.forge import GitLabForge
from apps.integrations.gitlab.shapes import Project, Token, User
from apps.integrations.gitlab.tracker import GitLabTracker
from apps.integrations.http import Rejected
from apps.integrations.models import Connection

_NOTICE = timedelta(days=30)


class GitLab(Service):
    name = "gitlab"
    title = "GitLab"
    default_url = "https://gitlab.com"
    place_noun = "project"
    handle_advice = "Give their user name."
    past_the_api = "(?<=/api/v4)/.*"
    fields = (
        Field(
            "token",
            "A personal, group or project access token with the `api` scope.",
            "RENSEI_GITLAB_TOKEN",
        ),
        Field("webhook_secret", "The webhook's secret token.", "RENSEI_GITLAB_WEBHOOK_SECRET"),
        Field(
            "signing_token",
            "The webhook's signing token (whsec_…), if it has one.",
            "RENSEI_GITLAB_SIGNING_TOKEN",
        ),
    )
    hook_advice = (
        "In the project or its group, under Settings > Webhooks, add it with the secret token. "
        "Choose comments and the issue (or work item), merge request and pipeline events."
    )
    tracker = GitLabTracker
    forge = GitLabForge

    def is_hosted_at(self, url: str) -> bool:
        return site_of(url) == self.default_url

    def inspect(self, connection: Connection) -> Inspection:
        client, held = GitLabClient(connection), connection.credentials
        if not held.get("token"):
            raise client.broken("There is no access token. Set RENSEI_GITLAB_TOKEN.")
        if held.get("signing_token") and not standard_key(held["signing_token"]):
            raise client.broken("The signing token is not `whsec_` followed by Base64.")
        try:
            token = client.one(Token, "/personal_access_tokens/self")
        except Rejected as refusal:
            problem = f"{refusal}. Check the address, and that this is an access token."
            raise client.broken(problem) from None
        if not {"api", "granular"} & set(token.scopes):
            has = ", ".join(token.scopes) or "none"
            raise client.broken(f"The token lacks the `api` scope (it has {has}).")
        account = client.one(User, "/user").account
        return Inspection(account, urlsplit(client.site).netloc, tuple(_warnings(token)))

    def places(self, connection: Connection) -> Iterator[Place]:
        query = {"membership": True, "archived": False, "simple": True, "order_by": "id"}
        for project in GitLabClient(connection).each(Project, "/projects", sort="asc", **query):
            yield Place(project.path_with_namespace, project.name_with_namespace)

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        handle = handle.removeprefix("@")
        if not handle:  # GitLab would list everyone.
            return None
        users = GitLabClient(connection).each(User, "/users", username=handle)
        return next((u.account for u in users if u.username.lower() == handle.lower()), None)

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        signing.verify(connection.credentials, headers, body)
        # Of an older release's ids, one differs on a retry and one is shared between events.
        key = headers.get("webhook-id") or headers.get("Idempotency-Key") or digest(body)
        return Hook(key, headers.get("X-Gitlab-Event", ""), readings.parse(body))


def _warnings(token: Token) -> Iterator[str]:
    if token.expires_at and token.expires_at - timezone.now().date() <= _NOTICE:
        yield f"The token expires on {token.expires_at}. Rotate it, and connect again."
    if "api" not in token.scopes:
        yield "A fine-grained token's permissions cannot be checked. One with `api` has them all."


services.register(GitLab.name, GitLab())
