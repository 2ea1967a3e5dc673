import random

import pytest

from apps.codeintel import indexed
from apps.codeintel.duplicates import near_duplicates
from apps.codeintel.errors import EditRefused
from apps.codeintel.index import Index, blob_id, index_at
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.searching import code_about, symbols_like
from tests.codeintel.samples import SAMPLES

FILES = {
    "http.ts": "function parseHTTPHeaders() {}\nclass Cart { total() {} subtotals() {} }\n",
    "net.py": "def send():\n    # Retries the upload, 重试上传.\n    ...\ndef total(): upload()\n",
    "tests/test_net.py": "def total(): ...\n",
}


def read(files):
    return [IndexedFile(path, text.encode(), Index()) for path, text in files.items()]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("http header", ["http.ts function:parseHTTPHeaders"]),
        ("prase_http_headers", ["http.ts function:parseHTTPHeaders"]),
        ("heeders", ["http.ts function:parseHTTPHeaders"]),
        ("Cart.total", ["http.ts method:Cart.total"]),
        (
            "total",
            [
                "http.ts method:Cart.total",
                "net.py function:total",
                "tests/test_net.py function:total",
                "http.ts method:Cart.subtotals",
            ],
        ),
    ],
)
def test_symbols_are_found_by_words_and_near_misses(query, expected):
    assert [f"{path} {each.name}" for path, each in symbols_like(query, read(FILES))] == expected


@pytest.mark.parametrize("query", ["retry uploading", "上传"])
def test_code_is_found_by_what_it_says(query):
    best = code_about(query, read(FILES))[0]

    assert (best.symbol.name, best.best_lines(query)) == ("function:send", [2])


def test_a_blob_is_parsed_once_under_any_name_and_an_edit_is_seen(tmp_path, monkeypatch):
    parsed, facts_of = [], indexed.facts_of
    monkeypatch.setattr(indexed, "facts_of", lambda s: parsed.append(s.path) or facts_of(s))
    deep = b"(" * 2000 + b")" * 2000

    for path, name in [("a.py", "f"), ("b.py", "f"), ("a.py", "g")]:
        with index_at(tmp_path / "index") as index:
            file = IndexedFile(path, f"def {name}(): pass".encode(), index)
            assert [each.name for each in file.symbols] == [f"function:{name}"]
            assert (file.imports, file.calls, len(file.words_by_symbol())) == ([], [], 2)
            with pytest.raises(EditRefused, match=f"^deep/{path} is nested"):
                IndexedFile(f"deep/{path}", deep, index)

    assert parsed == ["a.py", "deep/a.py", "a.py"]
    assert blob_id(b"") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@pytest.mark.parametrize("path", SAMPLES)
def test_any_cut_of_a_file_can_be_indexed(path):
    text, dice = SAMPLES[path], random.Random(path)
    for _ in range(15):
        start, end = sorted(dice.sample(range(len(text)), 2))
        [file] = read({path: text[:start] + text[end:]})

        assert len(file.shapes) == len(file.symbols) == len(file.words_by_symbol()) - 1


@pytest.mark.parametrize("seed", range(10))
def test_a_copy_with_new_names_and_a_changed_line_is_found_and_nothing_else_is(seed):
    dice = random.Random(seed)
    bodies = [[f"step{dice.randrange(999)}" for _ in range(20)] for _ in range(20)]

    def function(name, variable, steps):
        lines = "".join(f"    {variable} = {each}({variable})  # {name}\n" for each in steps)
        return f"def {name}({variable}):\n{lines}"

    originals = "".join(function(f"f{n}", "x", body) for n, body in enumerate(bodies))
    copied = bodies[seed].copy()
    copied[dice.randrange(20)] = "other"
    files = read({"a.py": originals, "b.py": function("copy", "value", copied)})

    [found] = near_duplicates(files, of=lambda *_: True, at_least=0.7)

    assert (found.first.symbol.name, found.second.path) == (f"function:f{seed}", "b.py")
    assert 0.8 < found.similarity < 1
