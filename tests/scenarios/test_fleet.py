"""Fleet: what a hundred tickets leave behind."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psutil

from benchmarks.soaking.evidence import strays_of
from rensei.home import Home
from tests.support.agents import action, agent, gate, implement, verdict, workflow
from tests.support.team import Team
from tests.support.waiting import eventually

BUILD_BYTES = 2**20
RECORD_BYTES_PER_TICKET = 32 * 2**10
ENDINGS = {"merged": 20, "failed": 40, "cancelled": 32, "lost": 8}

AGENT = agent(
    develop=f"""
        ticket=$(grep -Eom1 '({"|".join(ENDINGS)})-[0-9]+' "$RENSEI_FILES/prompt.md" | head -1)
        echo "The work on $ticket." > "$ticket"
        head -c {BUILD_BYTES} /dev/urandom > build.bin
        setsid sleep 3600 &
        case $ticket in
            failed-*) {verdict("failed")};;
            cancelled-*|lost-*) sleep 3600;;
        esac
    """
)
SHORT = workflow(
    implement(),
    action("open", "pr.open"),
    gate("signoff", "signoff"),
    action("update", "pr.update", branches={"updated": "merge"}),
    action("merge", "pr.merge"),
)


def see_through(team, repo, title):
    run = team.start(repo, title=title, agent_command=AGENT, workflow=SHORT)
    if title.startswith("merged"):
        run.settle().approve()
    elif title.startswith("cancelled"):
        eventually(lambda: list(team.stack.home.glob(f"work/*/tree/{title}")))
        run.cancel()
    elif title.startswith("lost"):
        [work] = eventually(lambda: list(team.stack.home.glob(f"work/*/tree/{title}")))
        runner = psutil.Process(int((work.parents[1] / "runner.lock").read_text()))
        runner.suspend()  # So that it never hears of the cancellation, and delivers nothing.
        run.cancel()
        runner.kill()
    return run.settle()


def disk_use(home):
    """In bytes, by part of the home. The database and the logs are not cleared by retention."""
    use = Counter()
    for part in set(home.iterdir()) - {home / "postgres", home / "logs"}:
        use[part.name] = sum(path.stat().st_size for path in part.rglob("*") if path.is_file())
    return +use


def test_a_hundred_tickets_leave_no_disk_or_process_in_use_and_lose_no_work(new_stack, repo):
    stack = new_stack(RENSEI_KEEP_AREAS_SECONDS="0", RENSEI_RECONCILE_SECONDS="1")
    stack.up()
    team, home = Team(stack, stack.owner_key), Home(stack.home)
    stack.sql("UPDATE pools_pool SET capacity = 16")
    repo.commit({".gitignore": "build.bin\n"})
    titles = [f"{how}-{number}" for how, count in ENDINGS.items() for number in range(count)]
    Random(1).shuffle(titles)  # Merges take turns, and the other tickets use the time between.
    before = disk_use(stack.home)
    assert strays_of(home) == []

    with ThreadPoolExecutor(12) as people:
        runs = list(people.map(lambda title: see_through(team, repo, title), titles))
    eventually(lambda: not stack.sql("SELECT FROM agent_sessions_session WHERE ended_at IS NULL"))
    stack.sql(
        "UPDATE pools_workarea SET save_after = now() WHERE save_after > now() AND starts = 1"
    )
    eventually(lambda: not list(stack.home.glob("work/*")) and not strays_of(home))

    assert Counter(run.status for run in runs) == {"succeeded": 20, "failed": 40, "cancelled": 40}
    growth = disk_use(stack.home) - before
    assert set(growth) <= {"mirrors", "recordings"}
    assert growth.total() < len(titles) * RECORD_BYTES_PER_TICKET
    [mirror] = stack.home.glob("mirrors/*")
    kept = repo.git("log", "--all", "--name-only", "--format=", cwd=mirror).split()
    assert set(titles) <= set(kept)
    merged = {title for title in titles if title.startswith("merged")}
    assert set(titles) & set(repo.files()) == merged
    for run in (run for run in runs if run.title.startswith("lost")):
        patch = team.http.get(f"sessions/{run.session()['id']}/saved-work/").text
        assert f"+The work on {run.title}." in patch
