"""What a webhook from Vercel means."""

from apps.integrations.readings import Payload, Reading

FAILED, SUCCEEDED = "deployment.failed", "deployment.succeeded"
TRIGGERS = {"deployment.error": FAILED, "deployment.succeeded": SUCCEEDED}


def read(event: str, payload: Payload) -> Reading:
    kind = event or payload["type"]
    if kind not in TRIGGERS:
        return Reading("", f"Vercel sent {kind}. Only a deployment's success or error starts runs.")
    ending = TRIGGERS[kind].removeprefix("deployment.")
    return Reading(TRIGGERS[kind], f"Deployment {payload['payload']['deployment']['id']} {ending}.")
