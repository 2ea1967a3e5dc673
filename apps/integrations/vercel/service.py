from collections.abc import Iterator

from apps.core.signatures import require_hmac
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
from apps.integrations.http import Rejected
from apps.integrations.models import Connection, Delivery
from apps.integrations.vercel import news
from apps.integrations.vercel.client import VercelClient


class Vercel(Service):
    name = "vercel"
    title = "Vercel"
    default_url = "https://api.vercel.com"
    place_noun = "project"
    fields = (
        Field("token", "An access token with the team in its scope", "RENSEI_VERCEL_TOKEN"),
        Field("team", "The team's slug or ID", "RENSEI_VERCEL_TEAM", secret=False),
        Field(
            "webhook_secret",
            "What Vercel shows when you add the webhook",
            "RENSEI_VERCEL_WEBHOOK_SECRET",
        ),
    )
    makes_own_secret = True
    hook_advice = (
        "In the team's Settings > Webhooks, add this URL for Deployment Succeeded, Error and "
        "Cancelled. Then connect again with the secret that Vercel shows."
    )
    signals = ()

    def inspect(self, connection: Connection) -> Inspection:
        client, held = VercelClient(connection), connection.credentials
        if not held.get("token"):
            raise client.broken("There is no token. Make one under Account Settings > Tokens.")
        try:
            user = client.get("/v2/user")["user"]
            client.in_team("/v10/projects", limit=1)
        except Rejected as refusal:
            fix = "Check the team's slug, and that the token's scope includes the team."
            raise client.broken(f"{refusal.message} {fix}") from None
        warning = "With no webhook secret, deployments are found by polling alone."
        return Inspection(
            Account(user["id"], user["username"]),
            held.get("team") or user["username"],
            () if held.get("webhook_secret") else (warning,),
        )

    def places(self, connection: Connection) -> Iterator[Place]:
        return (Place(each["id"], each["name"]) for each in VercelClient(connection).projects())

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        secret = connection.credentials.get("webhook_secret", "")
        require_hmac(headers.get("x-vercel-signature"), secret, body, hashed="sha1")
        return news.hook_of(readings.parse(body))

    def handle(self, delivery: Delivery) -> str:
        return news.handle(delivery)

    def poll(self, connection: Connection) -> None:
        news.poll(connection)


services.register(Vercel.name, Vercel())
