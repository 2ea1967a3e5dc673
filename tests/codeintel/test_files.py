import os

import pytest

from apps.codeintel.errors import EditRefused
from apps.codeintel.files import locked
from benchmarks import entities as benchmark
from tests.codeintel.samples import SAMPLES


@pytest.fixture
def cart(tmp_path):
    (path := tmp_path / "cart.py").write_text(SAMPLES["cart.py"])
    return path


def test_entities_are_listed_shown_and_edited_with_no_server(stack, cart, tmp_path):
    def entity(*arguments, **options):
        nowhere = {"RENSEI_HOME": str(tmp_path / "none")}
        return stack.cli("entity", *arguments, cwd=tmp_path, env=nowhere, **options)

    cart.chmod(0o751)
    (tmp_path / "link.py").symlink_to(cart)
    target = ("link.py", "function:größe")
    version = entity("show", *target, "--json").json()["version"]

    entity("edit", *target, "insert_at_start", "--content", "check()", "--if-version", version)
    stale = entity("edit", *target, "delete", "--if-version", version, "--json")
    known = entity("edit", cart, "imports", "insert_at_end", "--content-file=-", stdin="import os")
    listed = entity("list", "cart.py", "--json").json()

    assert (stale.returncode, stale.json()["code"]) == (1, "entity_changed")
    assert "already has that" in known.stdout
    assert cart.read_text() == SAMPLES["cart.py"].replace("größe():", "größe():\n    check()")
    assert listed[-1] == {"path": "cart.py", "entity": target[1], "start_line": 36, "end_line": 38}
    assert cart.stat().st_mode & 0o777 == 0o751
    assert (tmp_path / "link.py").is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["cart.py", "link.py"]


def test_a_folder_is_listed_around_what_cannot_be_read(stack, cart, tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules" / "a.js").write_text("function theirs() {}")

    listed = stack.cli("entity", "list", ".", cwd=tmp_path)
    missing = stack.cli("entity", "edit", "gone.py", "function:f", "delete")

    assert listed.stdout.startswith("cart.py:8-27  class:Cart\n")
    assert "theirs" not in listed.stdout
    assert "pipe.py is not a regular file" in listed.complaint
    assert (missing.returncode, missing.complaint) == (
        2,
        "There is no file gone.py. Check the path.",
    )


def test_a_waiter_that_gives_up_leaves_the_lock_free(cart, tmp_path_factory):
    (link := tmp_path_factory.mktemp("elsewhere") / "link.py").symlink_to(cart)

    with locked(cart), pytest.raises(EditRefused) as refused, locked(link, seconds=0.05):
        pass

    assert refused.value.code == "file_busy"
    with locked(cart):
        assert os.listdir(cart.parent) == ["cart.py"]


def test_eight_processes_lose_no_edit_where_git_has_conflicts():
    lost, conflicts = benchmark.measure(32)

    assert lost == 0
    assert conflicts > 0


def test_the_benchmark_sees_an_edit_that_was_lost(cart):
    originals = {cart.name: cart.read_bytes()}
    edits = benchmark.plan(originals, 2)

    edits[0].apply(cart.parent)

    assert benchmark.faults(cart.parent, originals, edits) == 1
