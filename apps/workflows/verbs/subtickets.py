"""`ticket.create` and `ticket.start`: split a ticket, and give each part a run of its own."""

from decimal import ROUND_DOWN, Decimal

from apps.core import events
from apps.core.errors import Invalid, Problem
from apps.core.locks import lock
from apps.core.queries import one_or_none
from apps.core.text import one_line
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.selectors import usable_members
from apps.profiles.arms import arm_list
from apps.profiles.spend import UNPRICED_TOKENS_PER_DOLLAR
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.sessions.services import redact
from apps.tickets.backlog import BadBacklog, Draft
from apps.tickets.events import TicketUnblocked
from apps.tickets.models import Ticket
from apps.tickets.services import file_sub_tickets
from apps.workflows import ending, intake, signals
from apps.workflows.events import RunCanAdvance, RunChanged
from apps.workflows.language.actions import Split, StartPart
from apps.workflows.models import Run, Status, Step
from apps.workflows.position import run_lock
from apps.workflows.visit import Result, Visit, handles

_LEAST_USD = Decimal("0.000001")


@handles("ticket.create")
def create(visit: Visit, config: Split) -> Result:
    drafts = [
        Draft(each.key, redact(each.title), redact(each.body), each.blocked_by)
        for each in config.tickets
    ]
    try:
        tickets = file_sub_tickets(visit.run.ticket, drafts)
    except BadBacklog as fault:
        return Result("failed", fault.message, output={"fault": fault.code})
    filed = [
        {"id": str(it.id), "key": it.key, "name": it.name, "title": it.title, "url": it.url}
        for it in tickets
    ]
    return Result("filed", detail="\n".join(map(str, tickets)), output={"tickets": filed})


@handles("ticket.start")
def start(visit: Visit, config: StartPart) -> Result:
    step = visit.step
    if "run" not in step.output:
        with unit():
            intake.lock_intake()  # A tracker's news may be starting a run on it too.
            ticket = _sub_ticket(visit.run.ticket, config.ticket)
            if ticket.status == Ticket.Status.CLOSED:
                return Result("closed")
            run = ticket.runs.filter(ended_at=None).first() or _begin(visit.run, ticket, config)
            step.output = {"run": str(run.id)}
            step.save(update_fields=["output"])
    return Result("started", output=step.output)


def _sub_ticket(parent: Ticket, ticket_id: str) -> Ticket:
    for ticket in parent.children.all():
        if str(ticket.id) == ticket_id:
            return ticket
    message = f"`{one_line(ticket_id, 60)}` is no sub-ticket of {parent.name}."
    raise Invalid("no_sub_ticket", f"{message} Give an `id` from the output of `ticket.create`.")


def _begin(parent: Run, ticket: Ticket, config: StartPart) -> Run:
    usd, tokens = (Decimal(str(config.budget_usd)), None) if config.budget_usd else _share(parent)
    order = intake.Order(
        ticket.title,
        project=parent.project.slug,
        environment=parent.environment.name,
        trigger=parent.trigger,
        inputs=parent.trigger_data,
        budget_usd=usd,
        budget_tokens=tokens,
    )
    arms, revision = arm_list.validate_python(parent.arms), parent.revision
    vetted = intake.Vetted(order, revision.source, arms, parent.base_branch, parent.pool, revision)
    return intake.begin_run(vetted, actor=_starter_of(parent), ticket=ticket)


def _share(parent: Run) -> tuple[Decimal, int | None]:
    budget, parts = parent.budget, parent.ticket.children.count()
    unpriced = Decimal(budget.spend.unpriced_tokens) / UNPRICED_TOKENS_PER_DOLLAR
    left = budget.limit_usd - budget.spend.priced_usd - unpriced
    usd = (left / parts).quantize(_LEAST_USD, ROUND_DOWN)
    tokens = budget.limit_tokens and (budget.limit_tokens - budget.spend.tokens) // parts
    if usd <= 0 or (tokens is not None and tokens <= 0):
        raise Problem("no_budget", "The budget has nothing left to share. Raise it, and retry.")
    return usd, tokens


def _starter_of(run: Run) -> Person:
    member = usable_members().filter(id=run.started_by_id).first() if run.started_by_id else None
    if member is None:
        message = "Whoever started this run is no longer a member, so it can start no other."
        raise Problem("no_starter", f"{message} Cancel it, and start a new one.")
    person = Person.of(member)
    require_role(person, run.project_id, Role.MEMBER, "start a run")
    return person


@events.on(TicketUnblocked)
def _look_again(event: TicketUnblocked) -> None:
    with unit():
        for run in Run.objects.filter(ticket=event.ticket_id, ended_at=None):
            events.publish(RunCanAdvance(run.id))


@events.on(RunChanged)
def _tell_the_family(event: RunChanged) -> None:
    ended = Run.objects.filter(id=event.run_id).exclude(ended_at=None)
    if (run := one_or_none(ended.select_related("ticket").defer("ticket__body"))) is None:
        return
    if run.ticket.parent_id:
        _announce(run)
    elif run.status == Status.CANCELLED:
        _cancel_parts(run)


def _announce(run: Run) -> None:
    data = {
        "run": str(run.id),
        "ticket": str(run.ticket_id),
        "status": run.status,
        "reason": one_line(run.reason, 1000),
        "closed": run.ticket.status == Ticket.Status.CLOSED,
    }
    for waiting in Run.objects.filter(ticket=run.ticket.parent_id, ended_at=None):
        signals.emit(waiting, signals.RUN_ENDED, data, key=f"{run.id} {run.ended_at}")


def _cancel_parts(parent: Run) -> None:
    starts = Step.objects.filter(run=parent, kind="ticket.start", output__has_key="run")
    for step in starts:
        with lock(run_lock(step.output["run"])):
            if run := Run.objects.filter(id=step.output["run"], ended_at=None).first():
                ending.cancel(run, f"The run on its parent, {parent.ticket.name}, was cancelled.")
