"""What a request from Slack means."""

from apps.integrations.readings import Payload, Reading


def read(event: str, payload: Payload) -> Reading:
    kind = event or payload["type"]
    if kind != "block_actions":
        return Reading("", f"Slack sent {kind}. Only a press of one of our buttons is acted on.")
    who, button = payload["user"]["id"], payload["actions"][0]["action_id"]
    return Reading("", f"{who} pressed the button `{button}`. It answers a run, and starts none.")
