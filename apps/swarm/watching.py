"""What one agent is shown of others."""

from collections import Counter

from django.conf import settings
from django.urls import reverse

from apps.agents.selectors import latest_cards
from apps.core.errors import Forbidden, Refusal
from apps.core.text import clip
from apps.profiles.caps import spend_of
from apps.profiles.models import Profile, Tier
from apps.runner.protocol import message_name
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_from
from apps.swarm import delivery, results, selectors
from apps.swarm.callers import Caller
from apps.swarm.mailbox import without_ids
from apps.swarm.models import Agent, Task

MAX_LISTED = 100
_SUMMARY_IN_A_LIST = 1000
_MOMENTS, _MOMENT_CHARACTERS = 20, 1000


def directory(caller: Caller) -> results.Directory:
    """The caller's own swarm comes first."""
    me, ceiling = caller.agent, selectors.ceiling_of(caller.agent)
    live = selectors.agents().filter(project_id=me.project_id, ended_at=None).exclude(id=me.id)
    ours, others = live.filter(budget_id=me.budget_id), live.exclude(budget_id=me.budget_id)
    profiles = Profile.objects.filter(is_active=True).values_list("name", flat=True)
    aliases = {name: name for name in profiles} | dict(Tier.objects.values_list("name", "profile"))
    return results.Directory(
        you=me.handle,
        agents=list(map(results.AgentStatus.of, [*ours, *others[:MAX_LISTED]][:MAX_LISTED])),
        cards=[
            results.CardEntry(
                name=card.name, work_type=card.work_type, description=card.description
            )
            for card in latest_cards()
        ],
        models=sorted(name for name in aliases if ceiling.allows("models", aliases[name])),
        ceiling=ceiling.as_limits(),
    )


def is_settled(agent: Agent, *, seen_by: Agent) -> bool:
    """Whether it has ended, or if it is the watcher itself, whether all its children have."""
    awaited = agent.children if agent.id == seen_by.id else Agent.objects.filter(id=agent.id)
    return not awaited.filter(ended_at=None).exists()


def watch(caller: Caller, agent: Agent) -> results.Watch:
    agent = selectors.agents().get(id=agent.id)
    children = list(selectors.agents().filter(parent=agent).reverse()[:MAX_LISTED])[::-1]
    return results.Watch(
        session=_shown(caller, [agent])[0],
        children=_shown(caller, children, room=_SUMMARY_IN_A_LIST),
        unread=delivery.announce(caller.agent),
    )


def _shown(caller: Caller, agents: list[Agent], *, room: int = 20_000) -> list[results.Watched]:
    """A parent that is shown a child's whole result is not sent it as well."""
    ended = Task.objects.filter(id__in=[agent.id for agent in agents if agent.ended_at])
    tasks = {task.id: task for task in ended}
    whole = {
        task.id: task.result_id
        for task in tasks.values()
        if task.asker_id == caller.agent.id and len(task.result) <= room
    }
    delivery.note_pulled(caller.agent, whole.values())
    return [
        results.Watched.of(
            agent,
            summary=clip(tasks[agent.id].result, room) if agent.id in tasks else "",
            result_message=message_name(whole[agent.id]) if agent.id in whole else "",
        )
        for agent in agents
    ]


def receipt(caller: Caller, agent: Agent, *, collect: bool) -> results.Receipt:
    beneath = list(selectors.descendants_of(agent))
    spend = spend_of(
        *sessions_from(agent.id, *(each.id for each in beneath)).values_list("id", flat=True)
    )
    return results.Receipt(
        collected=_collected(caller, agent) if collect else None,
        session=_shown(caller, [agent])[0],
        count=len(beneath),
        states=Counter(each.state for each in beneath),
        max_depth=max(each.depth for each in [agent, *beneath]),
        tokens=spend.tokens,
        cost_usd=spend.cost_usd,
    )


def collectable(caller: Caller, agent: Agent) -> Session:
    """The session that delivered the agent's commit, if the caller may have it."""
    if not (agent.commit and agent.session):
        why = "delivered no change" if agent.ended_at else "not ended. Wait with `watch_session`"
        raise Refusal("no_commit", f"{agent} has {why}.")
    selectors.ceiling_of(caller.agent).require("repositories", [agent.session.repository.location])
    return agent.session


def _collected(caller: Caller, agent: Agent) -> results.Collected:
    base = collectable(caller, agent).context.checkout["base"]
    if caller.session:
        step = (
            f"It is in your work tree as a branch. To take it in, run `git merge {agent.branch}`."
        )
    else:
        step = f"In your clone, run `rensei coordinator fetch {agent.handle}`."
    return results.Collected(branch=agent.branch, commit=agent.commit, base=base, next_step=step)


def replay(caller: Caller, agent: Agent, *, after: int) -> results.Replay:
    """Only downward: an elder's activity may hold what the caller has no right to read."""
    if agent.session is None or caller.agent.id not in (agent.id, *agent.ancestors):
        raise Forbidden("not_your_child", "Replay your own session, or one beneath you.")
    later = agent.session.activity.filter(number__gt=after).order_by("number")
    rows = list(later[: _MOMENTS + 1])
    moments = [
        results.Moment(
            number=row.number, kind=row.kind, text=clip(without_ids(row.text), _MOMENT_CHARACTERS)
        )
        for row in rows[:_MOMENTS]
    ]
    return results.Replay(
        session_id=agent.session.id,
        url=settings.RENSEI_PUBLIC_URL + reverse("session", args=[agent.session.id]),
        activity=moments,
        cursor=moments[-1].number if moments else after,
        more=len(rows) > _MOMENTS,
    )
