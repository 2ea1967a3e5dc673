"""The reading tools, in one run under a policy that keeps a folder from them."""

import re

import pytest

from tests.support.repos import Repo
from tests.support.team import Team
from tests.tools.support import KEEP_OUT, SHOP, call, play, shell

CHANGES = """
sed -i 's/item.cents/item.pence/' shop/prices.py; echo 'def fresh(): pass' > shop/new.py
sed -i s/INITECH/INITECH_LTD/ private/merger.py; echo 'initech = 1' > private/new.py
git rm -q shop/report.py private/notes_0.txt; ln -s private/merger.py shortcut.py
"""
LOOP = """
def {name}({rows}, limit):
    kept = []
    for row in {rows}:  # {remark}
        if row.weight() > limit and not row.is_void:
            kept.append(row.weight() * 2)
    return sorted(kept)
"""
COPIES = {
    "post/parcels.py": LOOP.format(name="heavy_parcels", rows="parcels", remark="A surcharge."),
    "post/crates.py": LOOP.format(name="large", rows="crates", remark="By sea."),
    "private/copy.py": LOOP.format(name="initech_parcels", rows="shares", remark="A surcharge."),
    "private/package.json": '{"name": "cash", "main": "../web/money.ts"}',
    "web/till.ts": "import 'cash';\nimport './till.css';\n",
    "web/till.css": "",
}
CALLS = {
    "read": call("read_file", "shop/cart.py", start_line=4, end_line=5),
    "long read": call("read_file", "long.txt"),
    "grep": call("grep_search", pattern="cents / 100|initech"),
    "grep some": call("grep_search", pattern="cents", glob="*.py"),
    "glob": call("glob_files", pattern="**/{c,m}*.{py,ts}"),
    "symbols": call("get_file_symbols", "shop/cart.py"),
    "map": call("get_repo_map"),
    "entity": call("read_entity", "shop/cart.py", entity="method:Cart.empty"),
    "no entity": call("read_entity", "shop/cart.py", entity="method:Cart.totl"),
    "definition": call("find_definition", name="Cart.total"),
    "hidden definition": call("find_definition", name="buy_initech"),
    "references": call("find_references", name="price_of"),
    "small map": call("get_repo_map", max_tokens=15),
    "like": call("search_symbols", query="parcel"),
    "about": call("search_code", query="parcel surcharges"),
    "no word": call("search_code", query="=>"),
    "copies": call("find_duplicates", "post/crates.py", name="large"),
    "layers": call("get_architecture"),
    "style dependents": call("get_dependents", "web/till.css"),
    "imports": call("get_imports", "shop/cart.py"),
    "dependents": call("get_dependents", "shop/prices.py"),
    "web dependents": call("get_dependents", "web/money.ts"),
    "calls": call("get_call_graph", "shop/prices.py", entity="function:price_of"),
    "callees": call("get_call_graph", "shop/cart.py", entity="method:Cart.total"),
    "tests": call("find_tests", name="function:price_of"),
    "sound": call("check_syntax", "shop/cart.py"),
    "broken": call("check_syntax", "broken.py"),
    "broken data": call("check_syntax", "broken.json"),
    "log": call("git_log", "shop/cart.py"),
    "blame": call("git_blame", "shop/prices.py", start_line=3),
    "changing": shell(CHANGES),
    "diff": call("git_diff"),
    "changed": call("changed_entities"),
    "like, after a change": call("search_symbols", query="fresh"),
    "a cycle": shell("echo 'import shop.cart' >> shop/prices.py"),
    "layers, after a change": call("get_architecture", "shop"),
    "map with a link": call("get_repo_map"),
    "diff from a folder": call("git_diff", since="HEAD^{tree}:private"),
    "diff from an option": call("git_diff", since="--output=x"),
    **{
        f"direct {tool}": call(tool, "shortcut.py")
        for tool in ("get_file_symbols", "get_imports", "check_syntax", "git_blame", "git_diff")
    },
    **{
        f"direct {tool}": call(tool, "shortcut.py")
        for tool in ("find_duplicates", "get_architecture")
    },
    "missed edit": call("edit_file", "shortcut.py", search="return price_of(x)", replace=""),
    "missed entity": call("edit_entity", "shortcut.py", entity="function:b", operation="delete"),
}


@pytest.fixture(scope="module")
def played(stack, tmp_path_factory):
    others = {"broken.py": "x = 1\ndef f(:\n", "broken.json": "{", "long.txt": "line\n" * 9000}
    others |= {f"private/notes_{number}.txt": "initech\n" for number in range(600)}
    repo = Repo(tmp_path_factory.mktemp("shop"), files=SHOP | COPIES | others)
    team = Team.in_a_new_org(stack)
    team.post("policies", text=KEEP_OUT)
    return play(team, repo, CALLS)


@pytest.fixture
def said(played):
    return {label: text.splitlines() for label, text in played[1].items()}


def test_files_are_read_searched_and_listed(said):
    assert said["read"] == ["4\tclass Cart:", "5\t    def total(self):"]
    assert said["grep"] == ["web/money.ts:2:   return cents / 100;"]
    assert [line.split(":")[0] for line in said["grep some"]] == ["shop/prices.py"] * 3
    assert said["glob"] == ["post/crates.py", "shop/cart.py", "web/money.ts"]
    assert re.fullmatch(r"\[.* 9000 lines. Go on with start_line=\d+.\]", said["long read"][-1])


def test_code_is_read_by_entity(said):
    assert said["symbols"][1] == "5-6\tmethod:Cart.total\tdef total(self)"
    assert {"shop/prices.py", "  def price_of(item)", "web/money.ts"} <= set(said["map"])
    assert said["entity"] == ["8\t    def empty(self):", "9\t        self.items = []"]
    assert "It has: method:Cart.total" in said["no entity"][0]
    assert said["sound"] == ["shop/cart.py parses."]
    assert re.match(r"broken.py does not parse as Python: .* line 2", said["broken"][0])
    assert said["broken data"][0].startswith("broken.json does not parse")


def test_a_name_is_followed_through_the_repository(said):
    def places(label):
        return [line.split(": ")[0] for line in said[label]]

    assert said["definition"] == ["shop/cart.py:5: method:Cart.total: def total(self)"]
    assert places("references") == ["shop/cart.py:1", "shop/cart.py:6", "tests/test_prices.py:5"]
    assert said["imports"] == ["1\tprice_of from shop.prices"]
    assert places("dependents") == ["shop/cart.py:1", "shop/report.py:1", "tests/test_prices.py:1"]
    assert places("web dependents") == ["web/view.ts:1"]
    assert said["tests"] == ["tests/test_prices.py:5: function:test_free"]
    assert sorted(said["callees"][1:3]) == ["  shop/cart.py:6: price_of", "  shop/cart.py:6: sum"]
    assert said["calls"] == [
        "function:price_of calls nothing.",
        "It is called by:",
        "  shop/cart.py:6: method:Cart.total",
        "  tests/test_prices.py:5: function:test_free",
    ]


def test_code_is_searched_by_name_by_meaning_and_by_shape(said):
    assert said["small map"] == ["shop/prices.py", "  def price_of(item)"]
    assert [line.split(": ")[1] for line in said["like"]] == ["function:heavy_parcels"]
    assert said["about"][0] == "post/parcels.py:2-7: function:heavy_parcels"
    assert "  4\tfor row in parcels:  # A surcharge." in said["about"]
    assert "has no word" in said["no word"][0]
    assert said["copies"] == [
        "100%\tpost/crates.py:2-7: function:large\tpost/parcels.py:2-7: function:heavy_parcels"
    ]
    assert said["like, after a change"] == ["shop/new.py:1: function:fresh: def fresh()"]


def test_the_architecture_is_that_of_the_files_as_they_are(said):
    assert said["layers"][:3] == [
        "Cycles: 0",
        "Hot spots:",
        "  shop/prices.py: imported by 2, recent commits 1",
    ]
    assert "shop/cart.py -> shop/prices.py -> shop/cart.py" in said["layers, after a change"][1]
    assert said["style dependents"] == ["web/till.ts:2: ./till.css"]


def test_history_and_the_change_so_far_are_shown(said):
    assert re.fullmatch(r"\w+ [\d-]{10} Rensei: A person's commit", *said["log"])
    assert re.fullmatch(r"3\t\w{8} [\d-]{10} Rensei\tdef tax_on\(cents\):", said["blame"][0])
    assert len(said["blame"]) == 2
    assert {"+    return item.pence", "+def fresh(): pass", "-from . import prices"} <= {
        *said["diff"]
    }
    assert said["changed"] == [
        "shop/new.py: created",
        "  created function:fresh",
        "shop/prices.py: changed",
        "  changed function:price_of",
        "shop/report.py: deleted",
        "shortcut.py: created",
    ]


def test_a_forbidden_file_shows_through_no_tool(played):
    said = played[1]

    assert [label for label in said if "initech" in said[label].lower()] == []
    assert [
        label for label in said if "private/" in said[label] and "Error" not in said[label]
    ] == []
    assert {said[label] for label in said if label.startswith("direct")} == {
        "Error: Denied by the policy: keep-out."
    }
    for label in ("missed edit", "missed entity"):
        assert "which you may not read" in said[label]
    for label in ("diff from a folder", "diff from an option"):
        assert "should match pattern" in said[label]


def test_files_are_screened_without_a_ruling_for_each(played):
    run = played[0]
    screenings = [entry["data"] for entry in run.team.chain("files.screened")]

    assert len(run.rulings()) < 2 * len(CALLS)
    assert sum(each["withheld"] for each in screenings if each["tool"] == "search") >= 600
    assert {"read", "search", "run", "git_diff"} <= {each["tool"] for each in run.rulings()}
    assert not {"read_file", "grep_search"} & {each["tool"] for each in run.rulings()}
