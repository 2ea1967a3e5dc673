"""A press of a button. It answers the gate that the button names, or nothing."""

from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from apps.core.errors import Forbidden, Problem, Refusal
from apps.core.locks import lock_until_commit
from apps.core.unit import record_refusal, unit_of_work
from apps.integrations.models import Connection, Delivery
from apps.integrations.readings import Payload
from apps.integrations.selectors import person_behind
from apps.integrations.slack.blocks import NOTE, Button, notification
from apps.integrations.slack.client import SlackClient
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows import services
from apps.workflows.models import Gate
from apps.workflows.position import run_lock


@dataclass(frozen=True)
class Press:
    account_id: str
    channel: str
    button: Button
    gate_id: UUID
    commit: str
    note: str

    @classmethod
    def of(cls, payload: Payload) -> "Press | None":
        """None if it is no button of ours."""
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            action = payload["actions"][0]
            gate_id, _, commit = action["value"].partition(" ")
            field = payload.get("state", {}).get("values", {}).get(NOTE, {}).get(NOTE, {})
            return cls(
                account_id=payload["user"]["id"],
                channel=payload["channel"]["id"],
                button=Button(action["action_id"]),
                gate_id=UUID(gate_id),
                commit=commit,
                note=field.get("value") or "",
            )
        return None

    @property
    def label(self) -> str:
        """How the chain names someone who is no member."""
        return f"slack:{self.account_id[:50]}"


def handle(delivery: Delivery) -> str:
    press = Press.of(delivery.payload)
    gate = press and Gate.objects.filter(id=press.gate_id).select_related("step__run").first()
    if not (press and gate):
        return "It is no press of a button on one of this organisation's runs."
    delivery.run = gate.step.run
    try:
        person = _presser(delivery.connection, press)
        answer_in_slack(actor=person, gate=gate, press=press)
    except Problem as problem:
        _whisper(delivery.connection, press, problem.message)
        return f"Refused `{press.button}` from {press.account_id}: {problem.message}"
    return f"{person.user.username} pressed `{press.button}`."


def _presser(connection: Connection, press: Press) -> Person:
    if person := person_behind(connection, press.account_id):
        return person
    refusal = Forbidden(
        "unmapped_account",
        f"Your Slack account ({press.account_id}) is mapped to no member. "
        "Ask an admin of Rensei to map it.",
    )
    record_refusal(press, answer_in_slack.__name__, refusal)
    raise refusal


@unit_of_work
def answer_in_slack(*, actor: Person, gate: Gate, press: Press) -> None:
    run = gate.step.run
    if not has_role(actor, run.project_id, Role.MEMBER):
        raise Forbidden("role_required", "You need the member role in this project to answer.")
    lock_until_commit(run_lock(run.id))
    gate.refresh_from_db(fields=["decision"])
    if gate.decision:
        fate = "timed out" if gate.decision == Gate.Decision.TIMEOUT else gate.decision
        raise Refusal("stale_button", f"That request is already {fate}. See the run at {run.url}")
    step = str(gate.step_id)
    match press.button:
        case Button.APPROVE:
            services.approve_run(
                actor=actor, run_id=run.id, step=step, commit=press.commit, note=press.note
            )
        case Button.REJECT:
            services.reject_run(actor=actor, run_id=run.id, step=step, reason=press.note)
        case Button.RETRY:
            services.retry_run(actor=actor, run_id=run.id, step=step, guidance=press.note)
        case Button.CANCEL:
            services.cancel_run(actor=actor, run_id=run.id)


def _whisper(connection: Connection, press: Press, text: str) -> None:
    """Once or not at all: another try would put the refusal on the chain again."""
    with suppress(Problem):
        SlackClient(connection).send(
            "POST",
            "/chat.postEphemeral",
            channel=press.channel,
            user=press.account_id,
            text=notification(text),
        )
