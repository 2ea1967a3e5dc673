"""A stage as an agent with a mailbox, and the message that the stage before leaves to it."""

from apps.swarm.mailbox import fitted
from apps.swarm.models import Agent, Message
from apps.swarm.roots import free_handle
from apps.workflows.visit import Visit


def agent_for(visit: Visit) -> Agent:
    """Unsaved, unless the step has had a session before."""
    run = visit.run
    agent = Agent.objects.filter(id=visit.step.id).first() or Agent(
        id=visit.step.id,
        project_id=run.project_id,
        budget_id=run.budget_id,
        handle=free_handle(visit.node.id, tag=run.id.hex[:8], project_id=run.project_id),
        arms=run.arms,
    )
    agent.test_command = run.test_command
    return agent


def handoff_to(agent: Agent, visit: Visit) -> Message | None:
    """From the last agent of the run, with how each step has ended since. None for the first."""
    if not agent._state.adding:
        return agent.mail.filter(in_prompt=True).first()
    steps = {step.id: step for step in visit.history if step.kind == visit.step.kind}
    if (sender := Agent.objects.filter(id__in=steps).order_by("created_at").last()) is None:
        return None
    last = steps[sender.id]
    since = {step.node: step.outcome for step in visit.history if step.number >= last.number}
    return Message(
        kind=Message.Kind.HANDOFF,
        sender=sender,
        text=fitted(last.detail or last.reason),
        facts={"commit": visit.run.tip, "steps": since},
    )
