"""Putting work into a pool, and looking at where it went."""

from tests.support.swarm import Coordinator, project_of, script
from tests.support.waiting import eventually

SECRET = "a-key-that-no-machine-is-told"
UNTIL_WRITTEN_TO = script("""
    sh("echo $RENSEI_SESSION > work.txt")
    print("holding", flush=True)
    while not tool("a2a_inbox", wait_seconds=600)["messages"]:
        pass
""")


def prefer(team, repo, *pools):
    slug = project_of(team, repo)
    [project] = [each for each in team.all("projects") if each["slug"] == slug]
    return team.patch(f"projects/{project['id']}", pools=list(pools))


def let_go(run):
    [project] = run.team.all("projects")
    [agent] = [each for each in run.team.all("agents") if each["session"] == run.session()["id"]]
    Coordinator(run.team, project["slug"]).a2a_send_message(to=agent["handle"], text="Go on.")
    return run


def until_replaced(run, lost):
    eventually(lambda: run.session()["id"] != lost["id"])
    return run.until_held("implement").session()


def area_of(team, session):
    query = "SELECT work_area_id FROM agent_sessions_session WHERE id = %s"
    return team.stack.sql(query, [session["id"]])[0][0]


def move_the_clock(team, session, column):
    """To the time in that column of the session's work area."""
    update = f"UPDATE pools_workarea SET {column} = now() WHERE id = %s AND {column} IS NOT NULL"
    team.stack.sql(update, [area_of(team, session)])


def saved_work_of(team, session):
    first_try = "UPDATE pools_workarea SET save_after = now() WHERE id = %s AND starts = 1"
    team.stack.sql(first_try, [area_of(team, session)])

    def saved():
        reply = team.http.get(f"sessions/{session['id']}/saved-work/")
        return reply.is_success and reply.text

    return eventually(saved)


def until_asked_after(team, session):
    """Returns its lease after the next round. Only a lease that is not full prompts a call."""
    row = "agent_sessions_session"
    lessen = f"UPDATE {row} SET lease_seconds_left = lease_seconds_left - 0.01 WHERE id = %s"
    look = f"SELECT lease_counted_at, lease_seconds_left, state FROM {row} WHERE id = %s"
    [(before, *_)] = team.stack.sql(look, [session["id"]])

    def counted():
        team.stack.sql(lessen, [session["id"]])
        [(at, lease, state)] = team.stack.sql(look, [session["id"]])
        assert state == "running"
        return at > before and lease

    return eventually(counted)
