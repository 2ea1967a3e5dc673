"""Giving each thing that a person did on an issue its effect, once, if they are allowed it."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from uuid import UUID

from apps.core.errors import Forbidden, Problem, Refusal, Unavailable
from apps.core.text import clip, one_line, storable
from apps.core.unit import record_refusal, unit
from apps.integrations import choosing
from apps.integrations.contract import Act, IssueState
from apps.integrations.hosted_tracker import say
from apps.integrations.http import Rejected
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Binding, Issue, Receipt, Source
from apps.integrations.ordering import order_for, trigger_of
from apps.integrations.reports import report_soon
from apps.integrations.selectors import live_run_of, person_behind
from apps.integrations.tickets import ticket_for, words_of
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.swarm.steering import MAX_CHARACTERS
from apps.tickets.services import add_comment, reword_ticket
from apps.workflows import intake
from apps.workflows.language.graph import ASSIGNED
from apps.workflows.models import Run, Status
from apps.workflows.replies import reply_to_run
from apps.workflows.services import cancel_run

Kind = Act.Kind
_WORDS = (Kind.MENTIONED, Kind.COMMENTED)
_CLOCKS_DIFFER_BY = timedelta(seconds=5)


@dataclass
class Weighing:
    issue: Issue
    state: IssueState
    sources: list[Source]
    again: bool = False
    """Whether acts that were refused get another hearing."""

    def __post_init__(self) -> None:
        self.connection = self.issue.connection
        self.receipts = Receipt.objects.filter(
            connection=self.connection, subject=self.issue.external_id
        )
        self.run: Run | None = live_run_of(self.issue)
        self.has_stopped_a_run = False

    def weigh_new_acts(self) -> list[str]:
        heard = self.receipts.filter(refused=False) if self.again else self.receipts
        settled = set(heard.values_list("key", flat=True))
        outcomes = (self._weigh(act) for act in self.acts if act.id not in settled)
        return list(dict.fromkeys(filter(None, outcomes)))

    def why_nothing_happened(self) -> str:
        """A webhook often finds that an earlier one, or a poll, has already read its act."""
        if last := self.receipts.exclude(outcome="").order_by("created_at").last():
            return f"Nothing new on {self.issue}. Before: {last.outcome}"
        return f"Nobody has assigned {self.issue} to us, labelled it or mentioned us."

    @cached_property
    def acts(self) -> list[Act]:
        return sorted(self._acts_that_count(), key=lambda act: act.at)

    def _acts_that_count(self) -> Iterator[Act]:
        # A person who lends us their own token is assigned and mentioned for their own sake.
        lent = self.connection.identities.filter(account_id=self.connection.account_id).exists()
        present = {label.casefold() for label in self.state.labels}
        labels = present & {source.label.casefold() for source in self.sources}
        for act in self.state.acts:
            if lent and act.kind == Kind.MENTIONED:
                yield replace(act, kind=Kind.COMMENTED)
            elif act.kind == Kind.LABELLED:
                if act.text.casefold() in labels or self.issue.awaits_choice:
                    yield act
            elif not (lent and act.kind == Kind.ASSIGNED):
                yield act

    @cached_property
    def bindings(self) -> list[Binding]:
        bound = Binding.objects.filter(source__in=self.sources).order_by("created_at")
        related = bound.select_related("environment__project", "environment__repository", "source")
        return list({each.environment_id: each for each in related}.values())

    def _weigh(self, act: Act) -> str:
        if not self.state.is_open:
            if act.thread and self._is_since_binding(act):  # A thread waits for an answer.
                self._answer(act, "closed", Message(Tone.RESULT, "This issue is closed."))
            return self._settle(act, "")
        try:
            if self.run:
                return self._pass_on(act, self.run)
            return self._start(act) if self._asks_for_a_run(act) else self._settle(act, "")
        except Unavailable:
            raise
        except Problem as problem:
            self.issue.refresh_from_db()
            return self._refuse(act, problem)

    def _settle(self, act: Act, outcome: str, *, refused: bool = False) -> str:
        self.receipts.update_or_create(
            connection=self.connection,
            subject=self.issue.external_id,
            key=act.id,
            defaults={"outcome": storable(outcome), "refused": refused},
        )
        return outcome

    def _refuse(self, act: Act, problem: Problem) -> str:
        if isinstance(problem, Refusal):
            record_refusal(self.connection, f"ticket.{act.kind}", problem)
        if self._is_owed_an_answer(act):
            message = Message(Tone.ERROR, "That was not acted on.", problem.message)
            self._answer(act, f"refused {act.by.id} {problem.message}", message)
        return self._settle(act, problem.message, refused=True)

    def _is_owed_an_answer(self, act: Act) -> bool:
        """Anyone can comment on a public issue, and a stranger must not be able to make us talk."""
        if act.kind == Kind.COMMENTED or not self._is_since_binding(act):
            return False
        if act.thread:  # An error in the thread of a live run would show that run as failed.
            return not (self.run and act.thread == self.issue.thread)
        return act.kind != Kind.MENTIONED or bool(person_behind(self.connection, act.by.id))

    def _answer(self, act: Act, topic: str, message: Message) -> None:
        where = copy(self.issue)
        where.thread = act.thread or where.thread
        try:
            say(where, topic, message)
        except Rejected:  # As on a locked issue. The delivery log has the same words.
            return

    def _is_since_binding(self, act: Act) -> bool:
        return act.at > self.issue.source.created_at - _CLOCKS_DIFFER_BY

    def _person(self, act: Act, project_ids: set[UUID]) -> Person:
        handle, connection = one_line(act.by.handle, 80), self.connection
        if (person := person_behind(connection, act.by.id)) is None:
            command = f"rensei connect {connection.service} --map HANDLE=MEMBER"
            raise Forbidden(
                "not_mapped", f"{handle} is mapped to no member. An admin can run `{command}`."
            )
        if not any(has_role(person, each, Role.MEMBER) for each in project_ids):
            raise Forbidden("role_required", f"{handle} needs the member role in the project.")
        return person

    def _join_thread(self, act: Act) -> None:
        if act.thread and act.thread != self.issue.thread:
            self.issue.thread = act.thread
            self.issue.save(update_fields=["thread"])
            report_soon(self.issue)

    def _pass_on(self, act: Act, run: Run) -> str:
        person = self._person(act, {run.project_id})
        with unit():
            self._join_thread(act)
            if act.kind == Kind.STOPPED:
                cancel_run(actor=person, run_id=run.id)
                self.run, self.has_stopped_a_run = None, True
                return self._settle(act, "It stops the run.")
            if act.kind not in _WORDS or not act.text.strip():
                return self._settle(act, f"{self.issue} has a run already.")
            if run.status == Status.ESCALATED:  # People answer by editing the ticket, too.
                reword_ticket(run.ticket, actor=person, **words_of(self.state))
            effect = reply_to_run(
                actor=person,
                run_id=run.id,
                key=act.id,
                text=act.text,
                written_at=act.at,
                addressed=act.kind == Kind.MENTIONED,
            )
            return self._settle(act, f"{one_line(act.by.handle, 80)} wrote. {effect}")

    def _asks_for_a_run(self, act: Act) -> bool:
        if act.kind == Kind.STOPPED:
            self._stop_asking(act)
            return False
        if not self.bindings or self._was_for_an_earlier_run(act):
            return False
        if act.kind == Kind.LABELLED:
            return True
        # What was assigned to the account before it was bound was meant for someone else.
        wanted = act.kind != Kind.COMMENTED or self.issue.awaits_choice
        return wanted and self._is_since_binding(act)

    def _stop_asking(self, act: Act) -> None:
        self._person(act, {each.environment.project_id for each in self.bindings})
        self.issue.awaits_choice = False
        self.issue.save(update_fields=["awaits_choice"])
        self._answer(act, act.id, Message(Tone.RESULT, "Stopped. Nothing was under way."))

    def _was_for_an_earlier_run(self, act: Act) -> bool:
        if self.has_stopped_a_run:  # It ended when the person said so, not now that we heard.
            return False
        # A reading takes several calls, so one can hold a stop and lack the request after it.
        stops = [each.id for each in self.acts if each.kind == Kind.STOPPED and each.at <= act.at]
        heard = self.receipts.filter(key__in=stops, refused=False)
        since = max([act.at + _CLOCKS_DIFFER_BY, *heard.values_list("created_at", flat=True)])
        ended_after = Run.objects.filter(ended_at__gt=since)
        return ended_after.filter(ticket__issue=self.issue).exists()

    def _start(self, act: Act) -> str:
        self._person(act, {each.environment.project_id for each in self.bindings})
        found = choosing.candidates(self.bindings, self.state)
        answers = self.issue.awaits_choice and act.kind in _WORDS
        binding = choosing.named_in(act.text, self.bindings) if answers else None
        if binding or choosing.is_settled(found, self.state):
            return self._begin(act, binding or found[0])
        question = "Which repository is this for? Reply with one of these."
        topic = f"choose {act.id if act.kind == Kind.MENTIONED else ''}"
        self._answer(act, topic, Message(Tone.QUESTION, question, choosing.menu(found)))
        with unit():
            self._join_thread(act)
            self.issue.awaits_choice = True
            self.issue.save(update_fields=["awaits_choice"])
            return self._settle(act, f"No rule picks one repository for {self.issue}, so we ask.")

    def _begin(self, act: Act, binding: Binding) -> str:
        person, issue = self._person(act, {binding.environment.project_id}), self.issue
        vetted = intake.vet(self._order(binding), actor=person)
        with unit():
            intake.lock_intake()
            issue.refresh_from_db(fields=["ticket"])
            if begun := live_run_of(issue):  # By the run on its parent, just now.
                self.run = begun
                return self._settle(act, f"{issue} has a run already.")
            issue.ticket = ticket_for(issue, self.state, binding, actor=person)
            issue.source, issue.awaits_choice = binding.source, False
            issue.save(update_fields=["ticket", "source", "awaits_choice"])
            self._join_thread(act)
            self._keep_discussion(binding, until=act)
            run = intake.begin_run(vetted, actor=person, ticket=issue.ticket)
            outcome = f"{one_line(act.by.handle, 80)} started run {run.id.hex[:8]} on {issue}."
            self._settle(act, outcome)
        self.run = run
        return outcome

    def _order(self, binding: Binding) -> intake.Order:
        state = self.state
        facts = {
            "service": self.connection.service,
            "reference": state.reference,
            "url": state.url,
            "labels": list(state.labels),
            "components": list(state.components),
        }
        return order_for(binding, trigger_of(binding, ASSIGNED), facts, title=state.title)

    def _keep_discussion(self, binding: Binding, *, until: Act) -> None:
        """What was said before the run, by those who could have steered it."""
        assert self.issue.ticket is not None
        for act in self.acts[: self.acts.index(until) + 1]:
            person = act.kind in _WORDS and person_behind(self.connection, act.by.id)
            if person and has_role(person, binding.environment.project_id, Role.MEMBER):
                text = clip(act.text, MAX_CHARACTERS)
                add_comment(self.issue.ticket, actor=person, key=act.id, text=text)
