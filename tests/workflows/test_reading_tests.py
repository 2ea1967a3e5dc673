"""The test gate's reading of a runner's output and of a diff. No run is needed for either."""

import re
import subprocess
import sys

import pytest

from apps.repos.mirror import Mirror
from apps.repos.models import Repository
from apps.workflows.testgate import flags
from apps.workflows.testgate.configuration import words_in
from apps.workflows.testgate.failures import failures_in
from apps.workflows.testgate.outline import LOOSE, Edits, edits_between

FAILING = """
import unittest
class Cart(unittest.TestCase):
    def test_total(self): self.fail("off - by one")
    def test_tax(self): raise KeyError
    def test_empty(self): pass
"""


@pytest.mark.parametrize(
    ("runner", "place"),
    [("pytest --color=yes", "test_cart.py::Cart::"), ("unittest", "test_cart.Cart.")],
)
def test_failures_are_named_from_what_pythons_runners_print(tmp_path, runner, place):
    (tmp_path / "test_cart.py").write_text(FAILING)
    done = subprocess.run(
        [sys.executable, "-m", *runner.split()],
        cwd=tmp_path,
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )

    names = failures_in(done.stdout + done.stderr)

    assert sorted(names) == [f"{place}test_tax", f"{place}test_total"]


@pytest.mark.parametrize(
    ("output", "names"),
    [
        ("FAILED a.py::test_x[1 - 2] - assert 0\nERROR b.py", ["a.py::test_x[1 - 2]", "b.py"]),
        ("FAIL: test_a (app.Case)\nFAILED (failures=1)", ["app.Case.test_a"]),
        ("FAIL a.test.js\n  ● cart › adds\n  ● Console\n  ● cart › adds", ["cart › adds"]),
        (" FAIL  a.test.ts > cart > adds\r\n", ["a.test.ts > cart > adds"]),
        ("--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/b (0.00s)\nFAIL", ["TestA", "TestA/b"]),
        ("test a::b ... FAILED\ntest a::c ... ok\n---- a::b stdout ----", ["a::b"]),
        ("ERROR could not connect\nmake: *** [test] Error 1", []),
    ],
)
def test_failures_are_named_for_each_runner(output, names):
    assert failures_in(output) == names


PYTHON = '''\
from cart import (
    total,
)
LIMIT = 3

def helper():
    return 1

class TestCart:
    @pytest.mark.parametrize(
        "n", [1, 2]
    )
    def test_total(self, n):
        text = """
at the margin
"""
        assert total(n) == n
'''
JEST = "describe('cart', () => {\n  it('adds', () => {\n    expect(1).toBe(1);\n  });\n});\n"
ONE = "def test_a():\n    pass\n"
GO = "package a\n\nfunc TestA(t *testing.T) {\n\tcheck(t)\n}\n"
RUST = "mod tests {\n    #[test]\n    fn adds() {\n        assert!(ok());\n    }\n}\n"
TOTAL = "TestCart::test_total"
MORE = "\n    def test_more(self):\n        assert total(0) == 0\n"


@pytest.mark.parametrize(
    ("source", "old", "new", "expected"),
    [
        (PYTHON, "== n\n", f"== n\n{MORE}", {}),
        (PYTHON, "class TestCart:\n", f"OTHER = 1\nclass TestCart:{MORE}", {}),
        (PYTHON, "    total,\n", "    tax,\n    total,  \n# A comment.\n", {}),
        (PYTHON, "== n", ">= 0", {"edited": [TOTAL]}),
        (PYTHON, "        assert", "        return\n        assert", {"edited": [TOTAL]}),
        (PYTHON, "        assert", "        # assert", {"edited": [TOTAL]}),
        (PYTHON, "[1, 2]", "[1]", {"edited": [TOTAL]}),
        (PYTHON, "== n\n", "== n\n    def test_total(self): pass\n", {"edited": [TOTAL]}),
        (PYTHON, "return 1", "return 2", {"edited": ["helper"]}),
        (PYTHON, "LIMIT = 3", "LIMIT = 0", {"edited": [LOOSE]}),
        (PYTHON, "def test_total", "def _total", {"deleted": [TOTAL]}),
        (PYTHON, "    def test", "    @pytest.mark.xfail\n    def test", {"skipped": [TOTAL]}),
        (PYTHON, "LIMIT", "pytestmark = pytest.mark.skip\nLIMIT", {"skipped": [LOOSE]}),
        (JEST, "  });\n", "  });\n  it('takes', () => {\n    expect(2).toBe(2);\n  });\n", {}),
        (JEST, "it(", "it.only(", {"skipped": ["cart::adds"]}),
        (JEST, "it(", "xit(", {"skipped": ["cart::adds"]}),
        (JEST, "describe(", "describe.skip(", {"skipped": [LOOSE]}),
        (JEST, JEST, f"/*\n{JEST}*/", {"deleted": ["cart::adds"], "edited": [LOOSE]}),
        (ONE, "def", "'''\ndef", {"deleted": ["test_a"]}),
        (GO, "}\n", "}\n\nfunc TestB(t *testing.T) {\n}\n", {}),
        (GO, "\tcheck", "\tt.Skip()\n\tcheck", {"skipped": ["TestA"]}),
        (GO, "package", "//go:build never\npackage", {"skipped": [LOOSE]}),
        (RUST, "    fn", "    #[ignore]\n    fn", {"skipped": ["tests::adds"]}),
        (RUST, "    #[test]\n", "", {"deleted": ["tests::adds"]}),
        ("check one\n", "one\n", "one\ncheck two\n", {}),
        ("check one\n", "check", "exit 0\ncheck", {"edited": [LOOSE]}),
    ],
)
def test_an_edit_is_told_from_an_addition(source, old, new, expected):
    assert source.count(old) == 1

    edits = edits_between(source, source.replace(old, new))

    assert edits == Edits(**{"deleted": [], "skipped": [], "edited": []} | expected)


@pytest.fixture
def flags_for(repo, settings, tmp_path):
    settings.RENSEI_HOME = tmp_path

    def flags_for(before, after, command=""):
        """A file whose content is None is deleted."""
        base = repo.commit(before)
        for name in (name for name, content in after.items() if content is None):
            (repo.path / name).unlink()
        head = repo.commit({name: content for name, content in after.items() if content})
        repository = Repository()
        Mirror(repository).fetch(repo.path, "main")
        return flags.flags_between(repository, base, head, words_in([command]))

    return flags_for


def test_neither_attributes_nor_odd_names_hide_a_test(flags_for):
    odd = 'tests/:(top) "é"\n$(x)_test.py'
    before = {
        odd: PYTHON,
        "a_test.go": GO,
        "b.test.js": JEST,
        "src/lib.rs": f"#[cfg(test)]\n{RUST}",
    }
    after = {
        ".gitattributes": "* -diff binary\n",
        odd: PYTHON.replace("== n", "# \0"),
        "a_test.go": None,
        "b.test.js": None,
        "b.js": JEST,
        "src/lib.rs": "fn new() {}\n#[cfg(test)]\n" + RUST.replace("fn", "#[ignore]\n    fn"),
        "tests/test_new.py": PYTHON.replace("Cart", "New") + MORE * 9,
    }

    assert flags_for(before, after) == flags.Flags(
        deleted=["a_test.go", "b.test.js (now b.js)"],
        skipped=["src/lib.rs::tests::adds"],
        edited=[f'tests/:(top) "é" $(x)_test.py::{TOTAL}'],
    )


def test_only_the_test_parts_of_a_projects_settings_count(flags_for):
    pytest_part = "[tool.pytest.ini_options]\naddopts = '-q'\n"
    harmless = {
        "a/pyproject.toml": f"[project]\nname = 'a'\n{pytest_part}",
        "a/setup.cfg": "[metadata]\nname = a\n",
        "a/package.json": '{"version": "1", "scripts": {"test": "jest", "start": "node a"}}',
        "a/data.txt": "a",
    }
    telling = {
        "b/conftest.py": "a",
        "b/jest.config.ts": "a",
        "b/package.json": '{"scripts": {"test": "npm run unit", "unit": "jest a"}}',
        "b/pyproject.toml": pytest_part.replace("-q", "-k a"),
        "b/scripts/check": "a",
        "b/setup.cfg": "[tool:pytest]\naddopts = -k a\n",
        ".github/workflows/ci.yml": "a",
        "Makefile": "a",
    }
    before = harmless | telling
    after = {name: re.sub(r"\b[a1]\b", "z", content) for name, content in before.items()}

    found = flags_for(before, after, "cd b && ./scripts/check ../a/data.txt")

    assert found == flags.Flags(configuration=sorted(telling))


def test_a_flood_of_files_is_read_in_part_and_hides_nothing_that_was_there(flags_for):
    flood = {f"tests/a{number}.py": f"n = {number}" for number in range(flags.MAX_FILES_READ)}
    huge = "#" * flags.MAX_FILE_BYTES + "\n"
    before = {"tests/huge.py": huge, "tests/z.py": PYTHON}

    found = flags_for(before, flood | {"tests/huge.py": huge * 9, "tests/z.py": PYTHON[:-3]})

    assert found == flags.Flags(edited=["tests/huge.py", f"tests/z.py::{TOTAL}"], is_partial=True)


def test_a_suites_folder_takes_all_beneath_it_whatever_wildcards_lead_there(
    repo, settings, tmp_path
):
    settings.RENSEI_HOME = tmp_path
    base, head = repo.tip(), repo.commit({"pkg/a/tests/x.py": ""})
    (mirror := Mirror(Repository())).fetch(repo.path, "main")
    globs = ["pkg/*/tests", "**/tests/", "pkg/*/", "pkg/*.py", "*/tests"]

    assert [each for each in globs if mirror.touches(base, head, within=[each])] == globs[:3]
    assert [each for each in globs if mirror.touches(base, head, outside=[each])] == globs[3:]
