"""Taking a decision to the strongest model, or past it to a person. The answer binds the group.

The Oracle is an agent like any other, so it is routed, ruled on, metered and recorded like one.
"""

from functools import partial
from uuid import UUID

from apps.audit import services as audit
from apps.collab import brain, forum, groups, replicas, selectors
from apps.collab.models import Collaborator, Consultation, Precedent
from apps.collab.targets import WHOLE_TREE, Target
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Invalid, NotFound, Problem, Refusal
from apps.core.queries import one_or_none
from apps.core.text import clip, digest, one_line
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.orgs.access import Person
from apps.profiles.models import Tier, TierName
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.sessions.asks import Unanswered
from apps.sessions.events import SessionEnded
from apps.sessions.models import State
from apps.sessions.services import redact
from apps.swarm import mailbox, spawning
from apps.swarm.callers import Caller
from apps.swarm.models import Agent, Message
from apps.swarm.requests import ChildRequest

MAX_CONSULTATIONS = 20
MAX_ANSWER_CHARACTERS = 4000
_PRECEDENTS_GIVEN = 5
_TASK_CHARACTERS = 12_000


def consult(*, actor: Caller, question: str, context: str, target: Target | None) -> Consultation:
    """Asking the same again takes up the same consultation."""
    me = groups.collaborator_of(actor)
    asked = _open(actor=me, question=redact(question), context=redact(context), target=target)
    if asked.state == Consultation.State.WITH_THE_ORACLE and not asked.oracle_id:
        try:
            _summon(asked, actor)
        except Unanswered:
            raise
        except Problem as problem:
            _pass_to_a_person(asked.id, f"The Oracle could not be asked. {problem.message}")
    return asked


@unit_of_work
def _open(
    *, actor: Collaborator, question: str, context: str, target: Target | None
) -> Consultation:
    groups.enter(actor)
    group, about = actor.collaboration, str(target or "")
    if earlier := group.consultations.filter(question=question, target=about).first():
        return earlier
    if group.consultations.count() >= MAX_CONSULTATIONS:
        limit = f"A group asks the Oracle at most {MAX_CONSULTATIONS} times."
        raise Refusal("oracle_exhausted", f"{limit} Decide in the Forum, or finish as `blocked`.")
    asked = group.consultations.create(
        asker=actor, question=question, context=context, target=about
    )
    audit.append(actor, "oracle.asked", consultation=asked.id, question=digest(question))
    return asked


def _summon(asked: Consultation, caller: Caller) -> None:
    tier = Tier.objects.filter(name=TierName.POWERFUL).first()
    on_it = {"harness": tier.harness, "model": tier.name} if tier else {}
    asks = {"goal": mailbox.fitted(_case_for(asked)), "message_id": asked.id.hex}
    request = ChildRequest.model_validate({"name": "oracle", "card": "oracle", **asks, **on_it})
    task = clip(asked.collaboration.lead.context.prompt, _TASK_CHARACTERS)
    briefing = f"You read the pod's tree as it stands. Its lead was told this:\n\n{task}"
    sharing = spawning.Sharing("ask_oracle", briefing, seat=partial(_seat, asked))
    spawning.dispatch_child(request, actor=caller, sharing=sharing)


def _seat(asked: Consultation, oracle: Agent) -> None:
    groups.seat_child(asked.collaboration, oracle)
    Consultation.objects.filter(id=asked.id).update(oracle=oracle)


def _case_for(asked: Consultation) -> str:
    about = Target.parse(asked.target) if asked.target else WHOLE_TREE
    world = replicas.world_of(asked.collaboration_id)
    precedents = brain.recall([about], by=asked.asker, limit=_PRECEDENTS_GIVEN)
    sections = {
        "The question": asked.question,
        "It is about": asked.target,
        "What its asker knows": asked.context,
        "The pod's summary": world.summary.value,
        "Open proposals": "\n".join(f"- {p.target}: {one_line(p.text)}" for p in world.proposals()),
        "Precedents": "\n".join(
            f"- {one_line(each.question)} {one_line(each.decision, 400)}" for each in precedents
        ),
    }
    return "\n\n".join(f"{heading}:\n{text}" for heading, text in sections.items() if text)


@events.on(SessionEnded)
def _hear_the_oracle(event: SessionEnded) -> None:
    pending = Consultation.objects.filter(state=Consultation.State.WITH_THE_ORACLE)
    asked = one_or_none(pending.filter(oracle=event.origin).select_related("oracle"))
    if not (asked and asked.oracle and (session := asked.oracle.session)):
        return
    if session.state == State.PASSED and session.summary.strip():
        _take_the_oracles_answer(asked.id, session.summary)
    else:
        said = session.summary or session.reason
        _pass_to_a_person(asked.id, f"The Oracle did not decide. {said}")


def _locked(consultation_id: UUID) -> Consultation:
    group = Consultation.objects.get(id=consultation_id).collaboration
    mailbox.lock_agents(group.project_id)
    groups.lock_group(group.id)
    return Consultation.objects.get(id=consultation_id)


@unit_of_work
def _pass_to_a_person(consultation_id: UUID, because: str) -> None:
    if (asked := _locked(consultation_id)).state == Consultation.State.WITH_THE_ORACLE:
        asked.state = Consultation.State.WITH_A_PERSON
        asked.undecided_because = clip(because, MAX_ANSWER_CHARACTERS)
        asked.save()
        audit.append(SYSTEM, "oracle.undecided", consultation=asked.id)


@unit_of_work
def _take_the_oracles_answer(consultation_id: UUID, answer: str) -> None:
    if (asked := _locked(consultation_id)).state == Consultation.State.WITH_THE_ORACLE:
        assert asked.oracle is not None
        _bind(asked, clip(answer, MAX_ANSWER_CHARACTERS), by=asked.oracle.session or SYSTEM)


@unit_of_work
def answer_consultation(*, actor: Person, consultation_id: UUID, answer: str) -> Consultation:
    if not selectors.consultations_for(actor).filter(id=consultation_id).exists():
        raise NotFound("question")
    asked = _locked(consultation_id)
    require_role(actor, asked.collaboration.project_id, Role.MEMBER, "decide for its agents")
    if not 0 < len(answer := answer.strip()) <= MAX_ANSWER_CHARACTERS:
        raise Invalid("invalid", f"An answer has 1 to {MAX_ANSWER_CHARACTERS:,} characters.")
    if not selectors.consultations_waiting().filter(id=asked.id).exists():
        raise Refusal("not_waiting", "That question does not wait for a person. Reload to see why.")
    asked.answered_by = actor.membership
    _bind(asked, redact(answer), by=actor)
    return asked


def _bind(asked: Consultation, answer: str, *, by: Actor) -> None:
    asked.state, asked.answer = Consultation.State.ANSWERED, answer
    asked.save()
    source = Precedent.Source.PERSON if asked.answered_by else Precedent.Source.ORACLE
    brain.remember(asked.collaboration, asked.target, asked.question, answer, source)
    audit.append(by, "oracle.answered", consultation=asked.id, source=source, answer=digest(answer))

    ruling = f"This binds the pod. `{asked.asker}` asked: {one_line(asked.question, 500)}"
    forum.announce_decision(f"{ruling}\n\n{answer}", asked.target, by=asked.asker)
    for each in selectors.peers_of(asked.asker).exclude(agent=asked.oracle_id):
        _tell(each, asked, ruling)
    if not asked.asker.session.ended_at and asked.answered_by:  # It may have stopped waiting.
        _tell(asked.asker, asked, ruling)
    wake(asked.id)


def _tell(listener: Collaborator, asked: Consultation, ruling: str) -> None:
    if asked.answered_by is None:
        mailbox.notify(listener.agent, f"{ruling}\n\n{asked.answer}", sender=asked.oracle)
        return
    # The question is an agent's text, and must not go out under a person's name.
    mailbox.notify(listener.agent, f"{ruling} A person's answer follows.")
    answer = Message(kind=Message.Kind.STEERING, person=asked.answered_by)
    answer.text = mailbox.fitted(asked.answer)
    mailbox.deposit(answer, to=listener.agent, actor=SYSTEM)
