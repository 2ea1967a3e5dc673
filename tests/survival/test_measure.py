"""Code survival on real git, with no server."""

import json
import os
import random
import subprocess
import sys
from dataclasses import astuple

import pytest

from apps.survival.measure.history import Skipped
from apps.survival.measure.tracing import measure
from tests.support.repos import Repo

OLD = "".join(f"def old_{n}(items):\n    return sorted(items)[{n}]\n\n" for n in range(4))
NEW = """\
def total(prices, tax):
    net = sum(price.amount for price in prices)
    label = describe('net', net, ['eur', 'usd'])
    return None
"""
WRAPPED = """\
def total(
    prices,
    tax,
):
    net = sum(
        price.amount
        for price in prices
    )

    label = describe(
        "net", net, ["eur", "usd",]
    )
    return (
        None
    )
"""
GO = "func {0}() error {{\n\tcall{0}()\n\treturn nil\n}}\n\n".format


def commit(repo, files):
    """None deletes a file."""
    for name in [name for name, content in files.items() if content is None]:
        (repo.path / name).unlink()
    return repo.commit({name: text for name, text in files.items() if text is not None})


def survival(repo, base, merge):
    return astuple(measure(repo.path, base=base, merge=merge))


def merged(tmp_path, before=None, change=None):
    repo = Repo(tmp_path / "app", files=before or {"a.py": OLD})
    return repo, repo.tip(), commit(repo, change or {"a.py": OLD + NEW})


LATER = {
    "another file changes": (4, {"b.py": "x = 1\n"}),
    "one line is edited": (3, {"a.py": OLD + NEW.replace("sum", "max")}),
    "a line gains an ending": (3, {"a.py": OLD + NEW.replace("None", "None or net")}),
    "a line gains brackets": (3, {"a.py": OLD + NEW.replace("amount", "amount()")}),
    "it is commented out": (0, {"a.py": OLD + "".join(f"# {x}\n" for x in NEW.splitlines())}),
    "it is deleted": (0, {"a.py": None, "b.py": "x = 1\n"}),
    "the file is renamed": (4, {"a.py": None, "src/b.py": OLD + NEW}),
    "it moves up": (4, {"a.py": NEW + OLD}),
    "it moves to another file": (4, {"a.py": OLD, "b.py": "import os\n" + NEW + "x = 1\n"}),
    "it moves and is wrapped": (4, {"a.py": OLD, "b.py": WRAPPED}),
    "it is copied": (4, {"b.py": NEW, "c.py": NEW}),
    "it is indented": (4, {"a.py": OLD + "class A:\n" + NEW.replace("    ", "\t\t")}),
    "CRLF and a BOM": (4, {"a.py": "\ufeff" + (NEW + OLD).replace("\n", "\r\n")}),
    "UTF-16": (4, {"a.py": (OLD + NEW).encode("utf-16")}),
    "wrapped, then joined": (4, {"a.py": OLD + WRAPPED}, {"a.py": OLD + NEW}),
    "wrapped, then edited": (
        3,
        {"a.py": OLD + WRAPPED},
        {"a.py": OLD + WRAPPED.replace("tax", "vat")},
    ),
    "one usual line is swapped": (
        3,
        {"a.py": OLD + NEW.replace("return None", ""), "b.py": "if x:\n  return None\n"},
    ),
    "a usual line turns up elsewhere": (0, {"a.py": OLD, "b.py": "def f():\n    return None\n"}),
    "deleted, and typed again later": (0, {"a.py": OLD}, {"b.py": NEW}),
    "a revert after other edits": (0, {"a.py": "x = 1\n" + OLD + NEW}, {"a.py": "x = 1\n" + OLD}),
}


@pytest.mark.parametrize("case", LATER)
def test_what_later_commits_leave_of_four_lines(tmp_path, case):
    surviving, *commits = LATER[case]
    repo, base, merge = merged(tmp_path)
    for files in commits:
        commit(repo, files)

    assert survival(repo, base, merge) == (4, surviving)


STORIES = {
    "a short block moves": (
        (2, 2),
        {"a.py": OLD, "b.py": OLD},
        {"a.py": OLD + "a = 1\nb = 2\n"},
        {"a.py": OLD, "b.py": "new = 0\na = 1\nb = 2\nnewer = 0\n" + OLD},
    ),
    "one short line moves": (
        (1, 1),
        {"a.py": OLD, "b.py": NEW},
        {"a.py": OLD + "a = 1\n"},
        {"a.py": OLD, "c.py": "new = 0\na = 1\n"},
    ),
    "short lines are sorted": (
        (3, 3),
        {"a.py": OLD},
        {"a.py": "import re\nimport os\nimport io\n" + OLD},
        {"a.py": "import io\nimport os\nimport re\n" + OLD},
    ),
    "the same lines were there before": (
        (4, 0),
        {"a.py": OLD, "b.py": NEW},
        {"a.py": OLD + NEW},
        {"a.py": OLD + "x = 1\n"},
    ),
    "and those move as ours go": (
        (4, 0),
        {"a.py": OLD, "b.py": NEW + "first = 1\n"},
        {"a.py": OLD + NEW},
        {"a.py": OLD + "x = 1\n", "b.py": None, "c.py": NEW + "first = 1\n"},
    ),
    "a revert among functions that end alike": (
        (4, 0),
        {"a.go": GO("A") + GO("C")},
        {"a.go": GO("A") + GO("B") + GO("C")},
        {"a.go": GO("A") + GO("B") + GO("C") + GO("D")},
        {"a.go": GO("A") + GO("C") + GO("D")},
    ),
    "a move among functions that end alike": (
        (4, 4),
        {"a.go": GO("A") + GO("C")},
        {"a.go": GO("A") + GO("B") + GO("C")},
        {"a.go": GO("A") + GO("C"), "b.go": GO("D") + GO("B")},
    ),
    "prettier": (
        (3, 3),
        {"a.js": "start()\n"},
        {"a.js": "start()\nrun('it\\'s', { a: 1 })\nif (a)\n{ stop() }\n"},
        {"a.js": 'start();\nrun("it\'s", {\n  a: 1,\n});\nif (a) {\n  stop();\n}\n'},
    ),
    "comments are filled": (
        (4, 4),
        {"a.c": "int a;\n"},
        {"a.c": "// one two three\n// four\n/*\n * five six seven */\nint a;\n"},
        {"a.c": "// one two\n// three four\n/*\n * five six\n * seven */\nint a;\n"},
    ),
    "a change that only moves and formats": (
        (1, 1),
        {"a.py": OLD + NEW, "b.py": OLD},
        {"a.py": OLD, "b.py": None, "c.py": OLD, "d.py": WRAPPED + "x = 1\n"},
    ),
    "what does not count": (
        (4, 4),
        {"a.py": OLD, ".gitattributes": "api/* linguist-generated\ndist/* -linguist-generated\n"},
        {
            "a.py": OLD + "\n  \n\t\nx = 1\n# Generated by the caller, so do not edit it.\n",
            "b.py": '"""Checks generated code."""\n',
            "dist/ours.py": "y = 2\n",
            "api/client.py": NEW,
            "logo.png": b"\x89PNG\0\n" * 9,
            "z.go": "// Copyright.\n\n// Code generated by stringer. DO NOT EDIT.\npackage z\n",
            "w.js": "/**\n * @generated\n */\nw()\n",
            **dict.fromkeys(["uv.lock", "web/package-lock.json", "go.sum", "a.min.js"], "1\n"),
            **dict.fromkeys(["a_pb2.py", "node_modules/a/b.js", "pnpm-lock.yaml"], "2\n"),
        },
    ),
    "odd names and bytes": (
        (6, 5),
        {"a.py": OLD},
        {
            'a "b"\t\n.py': "first = 1\n",
            "-rf": "++ b/new/7\n",
            ":(top)*": "@@ -1 +1 @@\n",
            "日本語.py": "名前 = 1",
            os.fsdecode(b"caf\xe9"): b"caf\xe9\nth\xe9\n",
        },
        {os.fsdecode(b"caf\xe9"): b"caf\xe8\nth\xe9\n", "-rf": None, ": x": "++ b/new/7\n"},
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_change_and_what_follows(tmp_path, story):
    expected, before, change, *later = STORIES[story]
    repo, base, merge = merged(tmp_path, before, change)
    for files in later:
        commit(repo, files)

    assert survival(repo, base, merge) == expected


@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
def test_each_way_of_merging_counts_the_same_and_its_revert_is_zero(tmp_path, way):
    repo = Repo(tmp_path / "app", files={"a.py": OLD})
    repo.git("switch", "-qc", "work")
    commit(repo, {"a.py": OLD + "draft = 1\n"})
    commit(repo, {"a.py": OLD + NEW})
    repo.git("switch", "-q", "main")
    base = commit(repo, {"theirs.py": "theirs = 1\n"})
    if way == "rebase":
        repo.git("cherry-pick", "main..work")
    else:
        repo.git("merge", "--no-commit", "--no-ff" if way == "merge" else "--squash", "work")
        repo.git("commit", "-qm", "Merged")
    merge = repo.tip()
    # Someone pulls, and pushes the result: the merge is no longer among the first parents.
    repo.git("reset", "-q", "--hard", base)
    commit(repo, {"local.py": "local = 1\n"})
    repo.git("merge", "-qm", "Pulled", merge)
    assert survival(repo, base, merge) == (4, 4)

    repo.git("revert", "--no-edit", *(["-m1", merge] if way == "merge" else [f"{base}..{merge}"]))

    assert survival(repo, base, merge) == (4, 0)


def test_history_that_cannot_answer_is_a_skip_with_a_reason(tmp_path, monkeypatch):
    repo, base, merge = merged(tmp_path)
    commit(repo, {"a.py": NEW})
    repo.git("config", "uploadpack.allowFilter", "true")

    def reason(path):
        with pytest.raises(Skipped) as skip:
            measure(path, base=base, merge=merge)
        return skip.value.code

    def clone(name, *options):
        repo.git("clone", "-q", *options, f"file://{repo}", tmp_path / name)
        return tmp_path / name

    assert reason(clone("shallow", "--depth=2")) == "shallow_history"
    assert reason(clone("partial", "--filter=blob:none", "--bare")) == "missing_objects"
    assert measure(clone("deep", "--depth=3"), base=base, merge=merge).lines_surviving == 4
    commit(repo, {"a.py": WRAPPED})
    for limit in ("history.MAX_STEP_BYTES", "matching.MAX_COMPARISONS"):
        with monkeypatch.context() as patch:
            patch.setattr(f"apps.survival.measure.{limit}", 2)
            assert reason(repo.path) == "too_large"
    repo.git("reset", "-q", "--soft", base)
    repo.git("commit", "-qm", "Rewritten")
    assert reason(repo.path) == "history_rewritten"
    assert reason(clone("fresh")) == "missing_commit"


def test_a_repositorys_configuration_changes_nothing_and_runs_nothing(tmp_path):
    repo, base, merge = merged(tmp_path, {"a.py": OLD, ".gitattributes": "* diff=x filter=x\n"})
    edit = commit(repo, {"a.py": OLD + NEW.replace("sum", "max")})
    repo.write({"ignored": f"{edit}\n", ".git/info/attributes": "* linguist-generated\n"})
    repo.git("replace", edit, merge)
    repo.git("config", "blame.ignoreRevsFile", "ignored")
    repo.git("config", "diff.noprefix", "true")
    programs = (
        "diff.external diff.x.textconv diff.x.command filter.x.clean core.fsmonitor core.pager"
    )
    for setting in programs.split():
        repo.git("config", setting, f"touch {tmp_path}/ran; true")

    assert survival(repo, base, merge) == (4, 3)
    assert not (tmp_path / "ran").exists()


def test_the_command_needs_no_server_and_no_settings(tmp_path):
    repo, base, merge = merged(tmp_path)
    commit(repo, {"a.py": OLD + NEW.replace("sum", "max")})
    main = "import sys; sys.modules['django'] = None; from rensei.cli import main; main()"

    def rensei(path, merge, *options):
        arguments = ["survival", path, "--base", base[:9], "--merge", merge, *options]
        done = subprocess.run(
            [sys.executable, "-c", main, *arguments],
            env={"PATH": os.environ["PATH"], "RENSEI_HOME": str(tmp_path / "home")},
            capture_output=True,
            text=True,
        )
        return done.returncode, json.loads(done.stdout) if options else done.stdout + done.stderr

    assert rensei(repo.path, merge, "--json") == (0, {"lines_total": 4, "lines_surviving": 3})
    assert rensei(repo.path, "HEAD~") == (0, "3 of 4 added lines survive (75%).\n")
    code, skip = rensei(repo.path, "f" * 40, "--json")
    assert (code, skip["code"], skip["lines_surviving"]) == (1, "missing_commit", None)
    code, said = rensei(tmp_path / "nowhere", merge)
    assert (code, "Give the path of a repository" in said) == (2, True)
    assert not (tmp_path / "home").exists()


class Project:
    """Files of calls, each with a name of its own, so that it is known which are left."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0
        self.files = {f"f{n}.py": [self.call() for _ in range(8)] for n in range(3)}
        self.wrapped, self.quote, self.indent, self.end = set(), "'", "", "\n"

    def call(self):
        self.count += 1
        return f"{self.random.choice(['v', 'a_rather_long_name_'])}{self.count}"

    def somewhere(self):
        calls = self.random.choice(list(self.files.values()))
        start = self.random.randint(0, len(calls))
        return calls, slice(start, start + self.random.randint(1, 4))

    def insert(self, block=None):
        calls, place = self.somewhere()
        calls[place.start : place.start] = block or [self.call() for _ in range(3)]

    def delete(self):
        calls, place = self.somewhere()
        block, calls[place] = calls[place], []
        return block

    def move(self):
        self.insert(self.delete())

    def rename(self):
        self.files[f"{self.call()}.py"] = self.files.pop(self.random.choice(list(self.files)))

    def reformat(self):
        self.wrapped = {call for call in sorted(self.calls) if self.random.random() < 0.5}
        self.quote, self.end = self.random.choice("'\""), self.random.choice(["\n", "\r\n\r\n"])
        self.indent = self.random.choice(["", "\t", "    "])

    @property
    def calls(self):
        return {call for calls in self.files.values() for call in calls}

    def lines(self, call):
        text = f"{self.quote}x{self.quote}"
        wrapped = [f"{call} = run(", "    self,", f"    {text},", ")"]
        return wrapped if call in self.wrapped else [f"{call} = run(self, {text})"]

    def save(self, repo):
        for file in repo.path.glob("*.py"):
            file.unlink()
        for name, calls in self.files.items():
            lines = (self.indent + line + self.end for call in calls for line in self.lines(call))
            repo.write({name: "".join(lines)})
        return repo.commit({"count": os.urandom(8) + b"\0"})


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_lines_that_nobody_deleted_survive(tmp_path, seed):
    repo, project = Repo(tmp_path / "app"), Project(seed)
    base, before = project.save(repo), project.calls
    for _ in range(4):
        project.insert()
    merge, added = project.save(repo), project.calls - before

    for _ in range(8):
        getattr(
            project, project.random.choice(["insert", "delete", "move", "rename", "reformat"])
        )()
        project.save(repo)

    assert survival(repo, base, merge) == (len(added), len(added & project.calls))
