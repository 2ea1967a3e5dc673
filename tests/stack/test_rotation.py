import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from apps.core import crypto, sealed
from tests.support.stack import is_gone, signal_all
from tests.support.team import Team
from tests.support.waiting import eventually

WAITS_FOR_A_ROW = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'transactionid'"


def opened_by(stack, key):
    """What the key opens, by row."""
    found = {}
    for column in sealed.columns():
        table = column.model._meta.db_table
        for row_id, stored in stack.sql(f"SELECT id, {column.field}::text FROM {table}"):
            if plain := crypto.opened(stored, key, bound_to=row_id):
                found[row_id] = plain
    return found


def kept_key(stack):
    return json.loads((stack.home / "secrets.json").read_text())["encryption_key"]


def files_with(stack, key):
    files = [*stack.home.glob("*.*"), *stack.home.glob("logs/*")]
    return [path.name for path in files if key in path.read_text(errors="replace")]


def what_phones_and_queues_know(stack, browser):
    push_key = re.search('data-push-key="([^"]+)"', browser.get("/devices/").text)[1]
    with redis.Redis.from_url(stack.state["settings"]["REDIS_URL"]) as client:
        return push_key, {name.split(b":")[0] for name in client.keys("*kombu.binding*")}


@pytest.fixture
def owner(new_stack):
    stack = new_stack()
    stack.up()
    owner = Team(stack, stack.owner_key)
    owner.post("secrets", name="token", value="hunter2-hunter2")
    return owner


def test_a_new_key_opens_everything_and_the_old_nothing_whenever_it_crashes(owner):
    stack, browser = owner.stack, owner.browser()
    first, known = kept_key(stack), what_phones_and_queues_know(stack, browser)
    stored, first_secrets = opened_by(stack, first), (stack.home / "secrets.json").read_text()
    assert b"hunter2-hunter2" in stored.values()

    # Killed with the signing key encrypted anew, and the secret not yet.
    holder = stack.connect()
    holder.execute("BEGIN; SELECT FROM orgs_secret FOR UPDATE")
    with ThreadPoolExecutor() as pool:
        command = pool.submit(stack.cli, "rotate-encryption-key")
        eventually(lambda: stack.sql(WAITS_FOR_A_ROW))
        signal_all(killed := stack.every_process(), signal.SIGKILL)
        eventually(lambda: all(map(is_gone, killed)))
        holder.close()
        assert "`rensei up` finishes" in command.result().stderr
    order = (stack.home / "rotation.json").read_text()
    stack.up()
    second = kept_key(stack)
    assert (opened_by(stack, second), opened_by(stack, first)) == (stored, {})

    # The home as a crash leaves it just after the commit, and then a key that is given.
    stack.cli("down")
    (stack.home / "rotation.json").write_text(order)
    (stack.home / "secrets.json").write_text(first_secrets)
    stack.environment["RENSEI_ENCRYPTION_KEY"] = second
    stack.up()
    assert len(owner.chain("encryption_key.rotated")) == 1
    [aside] = stack.home.glob("old-encryption-key-*.txt")
    assert (files_with(stack, first), aside.stat().st_mode & 0o777) == ([aside.name], 0o600)
    assert "RENSEI_NEW_ENCRYPTION_KEY" in stack.cli("rotate-encryption-key").stderr
    weak = stack.cli("rotate-encryption-key", env={"RENSEI_NEW_ENCRYPTION_KEY": "short"})
    assert "at least 32" in weak.stderr

    third = "a third key, which is never kept in the home"
    done = stack.cli("rotate-encryption-key", "--json", env={"RENSEI_NEW_ENCRYPTION_KEY": third})

    assert done.json() == {"rotated": True, "old_key_file": None}
    assert (opened_by(stack, third), opened_by(stack, second)) == (stored, {})
    assert "secrets.json" not in files_with(stack, third)
    assert what_phones_and_queues_know(stack, browser) == known
    owner.post("secrets", name="token", value="signed with the same chain's key")
    assert len(owner.chain("encryption_key.rotated")) == 2
    assert len({entry["key_id"] for entry in owner.chain()}) == 1

    stack.cli("down")
    assert "does not decrypt" in stack.cli("up", "--detach").stderr
