import random

import pytest

from apps.codeintel import names
from apps.codeintel.entities import Changes, changed_between, entities_in, find, require_sound
from apps.codeintel.errors import EditRefused
from tests.codeintel import stdlib
from tests.codeintel.samples import SAMPLES

LISTED = {
    "cart.py": """
        class:Cart 8-27  method:Cart.total@getter 12-14  method:Cart.total@setter 16-18
        method:Cart.add 21-25  function:Cart.add.priced 22-23  class:Cart.Empty 27-27
        function:parse@1 30-31  function:parse@2 32-33  function:größe 36-37""",
    "cart.jsx": """
        class:Cart 6-14  method:Cart.total@getter 7-7  method:Cart.total@setter 8-8
        method:Cart.add 10-12  method:Cart.#clear 13-13  function:sum 16-16  function:Row 17-17
        method:api.get 19-19  method:api.put 20-20  function:exports.load 22-22
        method:Legacy.save 23-23  function:default 24-24""",
    "cart.ts": """
        class:Item 3-3  method:Item.price 3-3  class:Id 4-4  class:Cart 6-12  method:Cart.add 8-11
        function:parse@1 14-14  function:parse@2 15-15  namespace:Shop 17-19
        function:Shop.open 18-18""",
    "cart.tsx": "function:Row 1-3",
    "cart.go": """
        class:Cart 9-11  class:Pricer 14-14  method:Pricer.Price 14-14  class:ID 15-15
        method:Cart.Add 19-21  method:ID.Add 23-23  function:init@1 25-25  function:init@2 26-26""",
    "cart.rs": """
        class:Cart 5-8  impl:Cart@1 10-16  method:Cart.total 12-15  impl:Cart@Display 18-20
        method:Cart.fmt@Display 19-19  impl:Cart@Debug 22-24  method:Cart.fmt@Debug 23-23
        class:Priced 26-26  method:Priced.price 26-26  namespace:tests 28-32
        function:tests.adds 30-31""",
    "Cart.java": """
        class:Cart 6-21  method:Cart.Cart 8-10  method:Cart.add@(Item) 13-16
        method:Cart.add@(List,int...) 18-18  class:Cart.State 20-20""",
}


def refusal(function, *arguments):
    with pytest.raises(EditRefused) as refused:
        function(*arguments)
    return refused.value


@pytest.mark.parametrize("path", SAMPLES)
def test_each_entity_is_listed_under_a_name_that_finds_it(path):
    found = entities_in(path, SAMPLES[path].encode())

    listed = [f"{each.name} {each.start_line}-{each.end_line}" for each in found]
    assert " ".join(listed).split() == LISTED[path].split()
    assert [find(path, SAMPLES[path].encode(), each.name) for each in found] == found


def test_entities_agree_with_ast_on_a_sample_of_the_standard_library():
    compared = 0
    for path in random.Random(0).sample(stdlib.files(), 60):
        if expected := stdlib.according_to_ast(path.read_bytes()):
            assert stdlib.according_to_us(path, path.read_bytes()) == expected, path
            compared += len(expected)

    assert compared > 500


def test_an_outdented_line_within_brackets_ends_nothing():
    source = b"class A:\n    def f():\n        (a.\n    b)  # (\n        c\n    def g(): pass\n"

    assert stdlib.according_to_us("a.py", source) == stdlib.according_to_ast(source)


def test_an_entity_has_its_heading_its_text_and_a_version_that_others_do_not_move():
    source = SAMPLES["cart.py"].encode()

    def version(old, new):
        return find("cart.py", source.replace(old, new), "method:Cart.total@getter").version

    getter = find("cart.py", source, "method:Cart.total@1")
    assert getter.signature == "def total(self) -> int"
    assert getter.text == "    @property\n    def total(self) -> int:\n        return self._total"
    assert version(b"import os", b"import os\nimport re") == getter.version
    assert version(b"return self._total", b"return 0") != getter.version
    assert version(b"# In cents.", b"# In euros.") != getter.version
    assert find("cart.py", source, "imports").text == "import os\nfrom typing import overload"


def test_a_name_that_is_ambiguous_or_missing_gets_the_candidates():
    source = SAMPLES["Cart.java"].encode()

    ambiguous = refusal(find, "Cart.java", source, "method:Cart.add")
    missing = refusal(find, "Cart.java", source, "function:State")

    assert ambiguous.code == "ambiguous_entity"
    assert "method:Cart.add@(Item) (line 13), method:Cart.add@(List,int...)" in ambiguous.message
    assert missing.code == "missing_entity"
    assert "It has: class:Cart.State (line 20), " in missing.message
    assert find("Cart.java", source, "method:Cart.add@(List, int...)").start_line == 18


def test_names_overlap_when_one_is_inside_the_other():
    assert names.path_of("method:A.b@(java.util.List)") == ("A", "b")
    assert names.overlaps("class:A", "method:A.b@setter")
    assert names.overlaps("function:x", "class:x")
    assert not names.overlaps("method:A.b", "method:A.bc")
    assert not names.overlaps("imports", "function:imports")
    for name in ("", "f", "function:", "thing:f", "method:A..b", "function:f@", "function:a b"):
        assert refusal(names.path_of, name).code == "bad_entity_name"


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("return item.price", "return 0", {"changed": ("function:Cart.add.priced",)}),
        ("# In cents.", "# In euros.", {"changed": ("method:Cart.total@getter",)}),
        ('"""A cart."""', '"""Carts."""', {"changed": ("class:Cart",)}),
        ("    class Empty(Exception): ...\n", "", {"removed": ("class:Cart.Empty",)}),
        ("@overload\ndef parse(text: str) -> int: ...\n", "", {"removed": ("function:parse@1",)}),
        ("\nLIMIT", "\ndef new(): pass\nLIMIT", {"created": ("function:new",)}),
        ("import os\n", "import os\nimport re\n", {}),
        ("LIMIT = 10", "LIMIT = 11", {"outside": True}),
        ("import os\n", "", {"outside": True}),
    ],
)
def test_a_change_is_put_down_to_the_innermost_entity(old, new, changes):
    before = SAMPLES["cart.py"]
    nothing = {"created": (), "changed": (), "removed": (), "outside": False}

    found = changed_between("cart.py", before.encode(), before.replace(old, new).encode())

    assert found == Changes(**nothing | changes)


def test_a_whole_new_file_must_be_sound_too():
    require_sound("a.py", b"", b"def f(): pass\n")
    assert refusal(require_sound, "a.py", b"", b"def f(: pass\n").code == "broken_parse"
    assert refusal(require_sound, "a.go", b"", b"func f() {}\n" * 2).code == "duplicate_entity"


@pytest.mark.parametrize(
    ("path", "source", "code"),
    [
        ("a.rb", b"def f; end", "unsupported_language"),
        ("a.py", b"# coding: klingon\n", "bad_encoding"),
        ("a.py", b"#" * 2_000_001, "too_large"),
        ("a.js", b"x = " + b"[" * 50_000 + b"]" * 50_000, "too_deep"),
        ("a.js", b"function f() {" * 51 + b"}" * 51, "too_deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(path, source, code):
    assert refusal(entities_in, path, source).code == code
