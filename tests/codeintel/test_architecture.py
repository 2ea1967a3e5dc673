"""Layers and drift, from graphs in memory, and through `rensei architecture`."""

import json
import random
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from apps.codeintel import parsers
from apps.codeintel.drift import drift_between
from apps.codeintel.index import Index, blob_id, index_at
from apps.codeintel.snapshots import MAX_FILE_BYTES, Reader
from apps.codeintel.walks import tangles, way_between
from tests.codeintel.test_resolving import graph_of
from tests.support.repos import Repo
from tests.test_docs import ROOT

LAYERED = {
    "web/views.py": "import shop.cart\n",
    "web/forms.py": "",
    "shop/cart.py": "import shop.tax, base.money\n",
    "shop/tax.py": "import base.money\n",
    "base/money.py": "",
    "base/clock.py": "",
}


def drift(change, *, before=LAYERED, moved=None):
    moved = moved or {}
    after = {path: text for path, text in (before | change).items() if path not in moved.values()}
    changed = {path: path if path in before else "" for path in change} | moved
    return drift_between(graph_of(before), graph_of(after), changed)


def architecture(*arguments):
    command = [Path(sys.executable).with_name("rensei"), "architecture", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_new_cycle_is_told_once_with_its_way_round():
    found = drift({"shop/tax.py": "import shop.new\n", "shop/new.py": "\nimport shop.cart\n"})

    assert found.cycles == ["shop/new.py:2 -> shop/cart.py -> shop/tax.py -> shop/new.py"]
    assert found.against_the_grain == []


@pytest.mark.parametrize("guard", ["def f():", "if TYPE_CHECKING:"])
def test_an_import_that_waits_makes_no_cycle_until_it_is_moved_up(guard):
    waiting = {"shop/tax.py": f"{guard}\n    import shop.cart\n"}

    assert not drift(waiting).drifted
    assert drift({"shop/tax.py": "import shop.cart\n"}, before=LAYERED | waiting).cycles


def test_an_import_from_a_higher_layer_is_against_the_grain_even_with_no_cycle():
    found = drift({"base/clock.py": "def f():\n    import web.forms\n"})

    assert found.cycles == []
    assert found.against_the_grain == [
        "base/clock.py:2 imports web/forms.py (on demand), but imports run web/ -> shop/ -> base/"
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"web/forms.py": "import base.clock, shop.tax\n"},
        {"jobs/nightly.py": "import web.views\n"},
        {"base/test_clock.py": "import web.views\n"},
    ],
)
def test_what_goes_with_the_grain_is_no_drift(change):
    assert drift(change).in_words() == []


def test_old_faults_are_not_told_again_even_when_they_move_but_new_ones_like_them_are():
    faults = {"base/money.py": "import shop.tax\n", "shop/more.py": "import base.clock\n"}
    before = LAYERED | faults
    renamed = {"base/cash.py": "import shop.tax\n", "shop/tax.py": "import base.cash\n"}

    assert not drift({"base/money.py": "\nimport shop.tax\n"}, before=before).drifted
    assert not drift(renamed, before=before, moved={"base/cash.py": "base/money.py"}).drifted
    assert drift({"base/clock.py": "import shop.cart\n"}, before=before).against_the_grain


def test_a_file_that_moves_down_takes_its_imports_against_the_grain():
    found = drift({"base/views.py": "import shop.cart\n"}, moved={"base/views.py": "web/views.py"})

    assert len(found.against_the_grain) == 1


def test_two_new_folders_may_not_use_each_other():
    change = {"a/x.py": "import b.y, b.z", "a/w.py": "", "b/y.py": "import a.w", "b/z.py": ""}

    assert drift(change).against_the_grain == ["b/y.py:1 imports a/w.py, but imports run a/ -> b/"]


def test_a_rust_module_may_use_the_one_that_holds_it():
    before = {"src/lib.rs": "pub struct Error;"}
    change = {"src/lib.rs": "mod db; pub use db::Row;", "src/db/mod.rs": "use crate::Error;"}

    assert not drift(change, before=before).drifted


def read_drift(change, index, **limits):
    """With the texts that had to be read."""
    texts = {blob_id(each.encode()): each for each in [*LAYERED.values(), *change.values()]}
    reader, read = Reader(index, **limits), []

    def graph(files):
        blobs = {path: blob_id(text.encode()) for path, text in files.items()}
        return reader.graph(blobs, lambda blob: read.append(texts[blob]) or texts[blob].encode())

    return reader.drift(graph(LAYERED), graph(LAYERED | change), {p: p for p in change}), read


def test_only_what_a_new_import_leads_to_is_read_and_only_once(tmp_path):
    change = {"web/forms.py": "import base.clock\n"}
    (path := tmp_path / "index").write_text("This is no database, so it starts again." * 9)

    for expected in (["", "import base.clock\n"], []):
        with index_at(path) as index:
            assert sorted(read_drift(change, index)[1]) == expected


def test_a_limit_is_reported_and_what_can_be_read_still_is():
    cycle = {"base/money.py": "import shop.tax\n"}
    unfit = {"base/clock.py": "#" * (MAX_FILE_BYTES + 1), "web/forms.py": "(" * 2000 + ")" * 2000}

    found, _ = read_drift(cycle | unfit, Index())

    assert found.cycles
    assert found.incomplete == "base/clock.py and 1 more could not be read within the limits"
    assert read_drift(cycle, Index(), seconds=0)[0].incomplete == "it stopped after 0 s"


def test_a_parser_that_dies_costs_one_file_and_is_replaced(monkeypatch):
    index, cycle = Index(), {"base/money.py": "import shop.tax\n"}
    with monkeypatch.context() as patch:
        patch.setattr(parsers, "_idle", [])
        patch.setattr(parsers, "_START", "input()")
        assert "base/money.py could not be read" in read_drift(cycle, index)[0].incomplete

    assert read_drift(cycle, index)[0].cycles


@pytest.mark.parametrize("seed", range(20))
def test_a_tangle_is_all_that_can_reach_each_other(seed):
    dice, nodes = random.Random(seed), list("abcdefghijkl")
    links = {node: dice.sample(nodes, dice.randrange(3)) for node in nodes}

    place = {node: n for n, tangle in enumerate(tangles(nodes, links.get)) for node in tangle}

    for a, b in ((a, b) for a in nodes for b in nodes if a != b):
        there, back = way_between(a, b, links.get), way_between(b, a, links.get)
        assert (place[a] == place[b]) == bool(there and back)
        assert not there or place[b] <= place[a]


def test_a_person_checks_uncommitted_work_against_a_branch(tmp_path):
    repo = Repo(tmp_path, files=LAYERED | {"base/big.py": "#" * (MAX_FILE_BYTES + 9)})
    repo.git("mv", "shop/tax.py", "shop/vat.py")
    assert architecture(tmp_path, "--base", "main").returncode == 0

    repo.write({"base/new.py": "import web.views\n"})
    done = architecture(tmp_path, "--base", "main", "--json")

    assert done.returncode == 1
    assert json.loads(done.stdout)["against_the_grain"][0].startswith("base/new.py:1 imports web/")
    for wrong in ([tmp_path, "--base", "--all"], [tmp_path / "nowhere"]):
        assert architecture(*wrong).returncode == 2


def test_our_own_layers_are_found_from_our_imports_alone():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    floors = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    floor = {name: n for n, row in enumerate(floors) for name in row.split(" | ")}

    found = json.loads(architecture(ROOT / "apps", "--json").stdout)

    ours = found["folders"][0]
    upward = [(each["source"], each["target"]) for each in ours["against_the_grain"]]
    floors_of = [[floor[path.split("/")[1]] for path in link] for link in upward]
    assert (ours["folder"], found["cycles"]) == ("apps", [])
    assert ("apps/audit/api.py", "apps/workflows/trails.py") in upward
    assert all(source >= target for source, target in floors_of)
    assert "apps/core/" in ours["layers"][-1]
    assert "apps/console/" in ours["layers"][0]
