"""Short ways to write steps that need no agent."""

from tests.support.agents import action


def say(name, text=None, **branches):
    return action(name, "ticket.comment", comment=text or name, branches=branches)


def keep(name, **values):
    return action(name, "data.set", values=values)


def then(step, *following):
    return step | {"next": list(following)}


def said(run):
    query = "SELECT text FROM tickets_comment WHERE ticket_id = %s ORDER BY created_at"
    return [text for (text,) in run.team.stack.sql(query, [run.ticket])]


def open_steps(run):
    return [step["node"] for step in run.refresh().steps if not step["ended_at"]]


def output_of(run, node):
    return [step for step in run.steps if step["node"] == node][-1]["output"]
