import json
import shutil
from pathlib import Path
from uuid import uuid4

import pytest

from apps.memory import search, services
from apps.memory.embedder import DIMENSIONS
from apps.memory.models import Embedding, Observation, Trial
from tests.memory.support import notes_of, printed, texts, tool
from tests.support.agents import ONLY_IMPLEMENT, agent, gate, implement, workflow
from tests.support.swarm import Coordinator
from tests.support.waiting import eventually
from tests.support.workflows import project_on


@pytest.fixture
def project(team, repo):
    return project_on(team, repo)


@pytest.fixture
def lend_the_model(stack):
    """The shared stack has it only for as long as the test lasts."""
    folder = Path(stack.environment["RENSEI_EMBEDDER"])

    def lend():
        fetched = stack.cli("memory", "download", "--json", env={"RENSEI_EMBEDDER": ""})
        assert fetched.returncode == 0, fetched.stderr
        shutil.copytree(fetched.json()["folder"], folder)

    yield lend
    shutil.rmtree(folder, ignore_errors=True)


def write(team, project, text, **more):
    return team.post("observations", project=project["id"], text=text, **more)


def found(team, query, project="app"):
    results = team.get("observations/search", project=project, q=query)["results"]
    return [each["text"] for each in results]


def test_text_search_works_without_the_model_and_meaning_joins_it_once_that_is_there(
    team, repo, project, lend_the_model
):
    money, name = "Store monetary amounts as integer cents.", "Call `flushQueue` before forking."
    for text in (money, name, "The queue is flushed by the worker before it sleeps."):
        write(team, project, text)
    write(team, project_on(team, repo, slug="other"), "Prices are in dollars.")

    by_text = team.cli("memory", "search", "prices in dollars", "--project", "app")

    assert "Search is by text alone" in by_text.stderr
    assert by_text.stdout == "Nothing was found.\n"
    assert found(team, "flushQueue")[0] == name

    lend_the_model()
    write(team, project, "Migrations are never edited.")

    waiting = "SELECT 1 FROM memory_observation WHERE org_id = %s AND NOT is_embedded"
    eventually(lambda: not team.stack.sql(waiting, [team.me["org"]]))
    joined = team.get("observations/search", project="app", q="prices in dollars")
    assert (joined["used_vectors"], joined["notice"]) == (True, "")
    assert [each["text"] for each in joined["results"]] == [money]
    assert found(team, "flushQueue")[0] == name
    child = Coordinator(team, "app").dispatch_child(
        goal="Show prices in dollars", harness="command", command=agent()
    )
    [given] = team.get("recollections", session=child["session_id"])["results"]
    assert given["observations"] == [joined["results"][0]["id"]]


def test_a_small_project_is_not_lost_among_a_large_ones_nearer_vectors(team, repo, project):
    large, asked = project_on(team, repo, slug="large"), [1.0] + [0.0] * (DIMENSIONS - 1)
    with team.inside():
        rows = Observation.objects.bulk_create(
            Observation(project_id=each["id"], text="Cents.", is_embedded=True)
            for each in [*[large] * 400, project]
        )
        vectors = [*[asked] * 400, asked[::-1]]
        Embedding.objects.bulk_create(
            Embedding(project_id=row.project_id, observation=row, vector=vector)
            for row, vector in zip(rows, vectors, strict=True)
        )

        assert list(search.by_vector(project["id"], asked)) == [rows[-1].id]
        assert len(search.by_vector(large["id"], asked)) == search.HITS


def test_a_download_that_fails_says_what_to_do(stack, serve, tmp_path):
    places = {"HF_ENDPOINT": serve().url, "RENSEI_EMBEDDER": str(tmp_path / "model")}

    failed = stack.cli("memory", "download", env=places)

    assert failed.returncode == 1
    assert "Until then, memory searches by text." in failed.stderr


def test_at_equal_relevance_a_person_outranks_an_agent_and_merged_work_unmerged(team, project):
    with team.inside():
        for word, source, is_unmerged in [
            ("first", "person", False),
            ("second", "person", True),
            ("third", "agent", False),
            ("fourth", "agent", True),
        ]:
            said = Observation(project_id=project["id"], text=f"Retry {word}.", source=source)
            said.is_unmerged = is_unmerged
            services.learn(said, services.Occasion(uuid4()))

    assert found(team, "retries") == [f"Retry {n}." for n in ("first", "second", "third", "fourth")]

    endorsed = write(team, project, "Please retry fourth")
    assert (endorsed["source"], endorsed["times_seen"], len(texts(team))) == ("person", 2, 4)


def test_people_add_correct_pin_export_and_delete(team, repo, project):
    def memory(*arguments):
        done = team.cli("memory", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    short = memory("add", "Dates are local.", "--path", "README.md")[:8]
    memory("correct", short, "Dates are in UTC, says <b>swordfish99</b>.", "--kind", "decision")
    assert "(pinned)" in memory("pin", short)
    team.post("secrets", name="later", value="swordfish99")
    team.post("memory-settings", project=project["id"], budget_tokens=200)
    for number in range(5):
        write(team, project, f"Banner {number}: " + "it is long and wide, " * 6)

    notes = notes_of(team.run(repo, title="The banner", workflow=ONLY_IMPLEMENT))

    assert "[decision, from a person] Dates are in UTC, says <b>[redacted]</b>." in notes
    assert 0 < notes.count("Banner") < 5
    exported = [json.loads(line) for line in memory("export").splitlines()]
    assert exported == team.all("observations")
    browser, pinned = team.browser(), exported[-1]["id"]
    download = browser.get(f"/memory/{project['id']}/export").text
    assert [json.loads(line) for line in download.splitlines()] == exported
    assert "says &lt;b&gt;" in browser.get("/memory/").text

    page = f"/memory/observations/{pinned}/"
    refused = browser.submit(page, text="Typed with care.", kind="decision", paths="../up")
    assert (refused.status_code, "Typed with care." in refused.text) == (400, True)
    browser.submit(page, do="unpin")
    assert "(pinned)" not in memory("list")
    browser.submit(page, do="delete")
    browser.submit(f"/memory/{project['id']}/", text="Один цент.", kind="convention")
    assert found(team, "цент") == ["Один цент."]
    memory("delete", exported[0]["id"])
    assert len(texts(team)) == 5
    assert "600" in team.refusal("observations", project=project["id"], text="x" * 601)["message"]


def test_a_held_out_ticket_has_neither_notes_nor_tools_and_is_compared(team, repo, project):
    write(team, project, "Dates are in UTC.", is_pinned=True)
    assert team.cli("memory", "configure", "--holdout", "50").returncode == 0
    order = {
        "workflow": workflow(gate("ask"), implement()),
        "agent_command": agent(develop=f"date > day; {tool('recall_memory', query='dates')}"),
    }
    runs = {}
    while len(runs) < 2:
        run = team.start(repo, **order)
        with team.inside():
            runs.setdefault(Trial.objects.get(ticket__runs=run.id).is_held_out, run)

    given, held_out = (runs[lot].settle().approve().settle() for lot in (False, True))

    assert "Dates are in UTC." in notes_of(given)
    assert "Dates are in UTC." in printed(given)
    assert not notes_of(held_out)
    assert "Denied" in printed(held_out)
    browser = team.browser()
    assert "Held out" in browser.get(f"/sessions/{held_out.session()['id']}/memory/").text
    compared = team.cli("memory", "holdout", "--json").json()
    assert (compared["with_memory"], compared["without_memory"]) == (1, 1)
    assert [m["verdict"] for m in compared["measures"]] == [
        "not_measured",
        "too_few",
        "not_measured",
    ]
    page = browser.get(f"/memory/{project['id']}/holdout/").text
    assert "100% (21% to 100%)" in page
    assert "Too few tickets to tell" in page

    # With memory off, no one has the notes or the tools.
    assert team.cli("memory", "configure", "--off").returncode == 0
    without = team.run(repo, **order).approve().settle()
    assert not notes_of(without)
    assert "Denied" in printed(without)
