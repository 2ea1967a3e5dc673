from functools import partial

import pytest

from apps.codeintel.graph import Graph
from apps.codeintel.index import Index
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.repomap import repo_map
from tests.codeintel.samples import SAMPLES

FILES = [
    ("money.py", b"def unused(): ...\ndef join(): ...\ndef cents(amount: str) -> int: ...\n"),
    ("tax.py", b"class Rate:\n    @cache\n    def of(self):\n        def local(): ...\n"),
    ("cart.py", b"from money import cents\ncents('1')\n"),
    ("order.py", b"import money, tax\nmoney.cents(tax.Rate().of())\n"),
    ("text.py", b"''.join(a)\n" * 9),
]


def test_references_are_in_code_and_know_their_entity():
    source = SAMPLES["cart.py"].encode() + b"# total\nprint('total', Cart().total)\n"

    found = IndexedFile("cart.py", source, Index()).uses_of("total")

    assert [(each.line, each.entity, each.is_definition) for each in found] == [
        (13, "method:Cart.total@getter", True),
        (16, "method:Cart.total@setter", False),
        (17, "method:Cart.total@setter", True),
        (25, "method:Cart.add", False),
        (39, "module", False),
    ]


@pytest.mark.parametrize(
    ("path", "entity", "calls"),
    [
        ("cart.py", "class:Cart", [(25, "priced", "priced")]),
        ("cart.jsx", "method:Cart.add", [(11, "sum", "sum")]),
        ("cart.go", "module", [(20, "Println", "fmt.Println")]),
        ("cart.rs", "method:Cart.total", [(14, "min", "self.cents.min")]),
        ("cart.rs", "impl:Cart@Display", [(19, "write", "write")]),
        ("Cart.java", "class:Cart", [(15, "add", "items.add"), (15, "Line", "Line<Item>")]),
    ],
)
def test_the_calls_that_an_entity_makes(path, entity, calls):
    file = IndexedFile(path, SAMPLES[path].encode(), Index())
    spans = {each.name: range(each.start_line, each.end_line + 1) for each in file.symbols}

    found = [each for each in file.calls if entity == "module" or each.line in spans[entity]]

    assert [(each.line, each.name, each.callee) for each in found] == calls


@pytest.mark.parametrize(
    ("path", "imports"),
    [
        ("cart.py", ["os||", "typing|overload|"]),
        ("cart.jsx", ["react|default|React", "react|memo|", "path|join|"]),
        ("cart.ts", ["./money|Money|"]),
        ("cart.go", ["fmt||", "math||m"]),
        ("cart.rs", ["std|fmt|", "std::fmt|Debug|"]),
        ("Cart.java", ["java.util|List|"]),
    ],
)
def test_what_a_file_imports(path, imports):
    found = IndexedFile(path, SAMPLES[path].encode(), Index()).imports

    assert ["|".join(each[1:4]) for each in found if not each.is_implied] == imports


def test_the_map_keeps_what_is_used_most_within_its_budget():
    files = [IndexedFile(path, content, Index()) for path, content in FILES]
    mapped = partial(repo_map, files, Graph.of(files, {}))

    assert mapped(budget=45) == "money.py\n  def cents(amount: str) -> int\n"
    assert mapped(budget=45, focus={"tax.py"}) == "tax.py\n  class Rate\n    def of(self)\n"
    assert "unused" in mapped()
    assert "local" not in mapped()
    assert all(len(mapped(budget=budget).encode()) <= budget for budget in range(150))
