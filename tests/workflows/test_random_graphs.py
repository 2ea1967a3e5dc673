"""The test plays the worker, so that it can drop tasks, repeat them, and die in the middle."""

import random
from contextlib import suppress

from django.db import connection
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from apps.core import events
from apps.core.errors import Refusal
from apps.core.models import OutboxEvent
from apps.orgs.access import Person
from apps.orgs.models import Member
from apps.workflows import engine, gates, services
from apps.workflows.intake import Order, start_run
from apps.workflows.models import Signal
from apps.workflows.selectors import runs_with_a_step_due
from tests.support.waiting import eventually
from tests.workflows.programs import PROGRAMS, Writer, interpret


class UnreliableWorker:
    def __init__(self, chance):
        self.chance, self.queue = chance, []

    def hear(self, org_id, event_id):
        self.queue += [event_id] * self.chance.choice([0, 1, 1, 3])

    def _die_now_and_then(self, execute, sql, *rest):
        if "advisory_unlock" not in sql and "SAVEPOINT" not in sql and self.chance.random() < 0.02:
            raise InterruptedError
        return execute(sql, *rest)

    def work(self):
        with suppress(InterruptedError), connection.execute_wrapper(self._die_now_and_then):
            while self.queue:
                events.deliver(self.queue.pop(self.chance.randrange(len(self.queue))))
            self._reconcile()

    def _reconcile(self):
        for event_id in OutboxEvent.objects.values_list("id", flat=True):
            self.hear(None, event_id)
        for run_id in runs_with_a_step_due().values_list("id", flat=True):
            engine.advance(run_id)


def finish(run, person, worker):
    def has_ended():
        for _ in range(20):
            worker.work()
            for gate in gates.open_gates(run):
                with suppress(Refusal):
                    services.approve_run(actor=person, run_id=run.id, step=str(gate.step_id))
            run.refresh_from_db()
            if run.ended_at:
                return True
        return False

    eventually(has_ended)


@settings(max_examples=15, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(program=PROGRAMS, n=st.integers(0, 5), seed=st.integers(0, 2**32))
def test_a_graph_does_what_its_program_does_whatever_happens_to_its_tasks(
    team, repo, monkeypatch, program, n, seed
):
    worker, due = UnreliableWorker(random.Random(seed)), []
    monkeypatch.setattr(events, "_send", worker.hear)
    order = Order(
        "Count", repository=str(repo), workflow=Writer().workflow(program), inputs={"n": n}
    )

    with team.inside():
        person = Person.of(Member.objects.get(id=team.me["id"]))
        finish(run := start_run(order, actor=person), person, worker)

        assert run.status == "succeeded", run.reason
        assert run.steps.get(node="p_out").output == {"n": interpret(program, n, due)}
        assert sorted(run.ticket.comments.values_list("text", flat=True)) == sorted(due)
        sends = run.steps.filter(kind="signal.send").count()
        assert Signal.objects.filter(from_run=run).count() == sends
        assert not run.steps.filter(ended_at=None).exists()
