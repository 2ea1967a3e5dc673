import json
from uuid import UUID

from django.db import connections

from apps.core.tenancy import current_database
from apps.core.unit import unit
from apps.swarm.mailbox import lock_agents
from tests.support.agents import verdict
from tests.support.swarm import project_of, script
from tests.support.waiting import eventually


def cut_off_whoever_waits_for_us():
    with connections[current_database()].cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_locks "
            "WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        )
        return cursor.fetchall()


def test_a_dispatch_that_loses_the_database_is_held_and_makes_one_child(
    team, repo, coordinator, latch
):
    lead = coordinator(project=project_of(team, repo, toolchain=latch.toolchain))
    dispatches = f"""
        sh({latch.hold()!r})
        finish(tool("dispatch_child", goal="Go.", name="child", command={verdict("passed")!r}))
    """
    lead.dispatch("elder", script(dispatches))
    lead.until("elder", "running")

    with team.inside(), unit():
        lock_agents(UUID(team.all("agents")[0]["project"]))
        latch.release()
        eventually(cut_off_whoever_waits_for_us)

    told = json.loads(lead.ended("elder")["summary"])
    children = lead.watch_session(session_id="elder")["children"]
    assert [told.get("handle", told)] == [child["handle"] for child in children]
