"""Eight processes make 1,000 edits to shared files, beside `git merge` on the same edits.

The files are copies of modules of the standard library. Neighbouring functions go to different
processes, and each edit has its own number. Ours is judged by `ast`, and not by the editor's own
parser. The baseline makes each process's edits on a branch of its own, and merges the eight.
"""

import ast
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier
from pathlib import Path

from apps.codeintel.edits import Operation
from apps.codeintel.entities import find
from apps.codeintel.errors import EditRefused
from apps.codeintel.files import edit_file

PROCESSES, EDITS = 8, 1_000
MODULES = (
    *("calendar", "ftplib", "ipaddress", "mailbox", "configparser", "argparse", "threading"),
    *("pprint", "optparse", "imaplib", "pickle", "tempfile", "codecs", "difflib", "smtplib"),
)
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Edit:
    number: int
    file: str
    entity: str
    operation: Operation

    @property
    def mark(self) -> str:
        return f"edit_{self.number}_"

    def apply(self, folder: Path) -> None:
        path, version = folder / self.file, ""
        match self.operation:
            case Operation.INSERT_BEFORE | Operation.INSERT_AFTER:
                content = f"def {self.mark}():\n    pass"
            case Operation.REPLACE:
                version = find(path, path.read_bytes(), self.entity).version
                name = re.split("[:.]", self.entity)[-1]
                content = f"def {name}():\n    {self.mark}()"
            case Operation.DELETE:
                content = ""
            case _:
                content = f"{self.mark}()"
        edit_file(path, self.entity, self.operation, content, expected_version=version)

    def apply_to_tree(self, function: Function, body: list[ast.stmt]) -> None:
        """The same edit, made without the editor."""
        (call,) = ast.parse(f"{self.mark}()").body
        (neighbour,) = ast.parse(f"def {self.mark}(): pass").body
        at = body.index(function)
        match self.operation:
            case Operation.INSERT_BEFORE:
                body.insert(at, neighbour)
            case Operation.INSERT_AFTER:
                body.insert(at + 1, neighbour)
            case Operation.INSERT_AT_START:
                function.body.insert(int(ast.get_docstring(function) is not None), call)
            case Operation.INSERT_AT_END:
                function.body.append(call)
            case Operation.REPLACE:
                body[at : at + 1] = ast.parse(f"def {function.name}(): {self.mark}()").body
            case Operation.DELETE:
                body[at : at + 1] = [] if len(body) > 1 else [ast.Pass()]


def functions_in(tree: ast.Module) -> dict[str, tuple[Function, list[ast.stmt]]]:
    """Top-level functions and methods, each with the body that it is in. Overloads are left out."""

    def named() -> Iterator[tuple[str, Function, list[ast.stmt]]]:
        for node in tree.body:
            if isinstance(node, Function):
                yield f"function:{node.name}", node, tree.body
            elif isinstance(node, ast.ClassDef):
                for each in (each for each in node.body if isinstance(each, Function)):
                    yield f"method:{node.name}.{each.name}", each, node.body

    counts = Counter(name for name, _, _ in named())
    return {name: (node, body) for name, node, body in named() if counts[name] == 1}


def plan(originals: dict[str, bytes], count: int) -> list[Edit]:
    """Every function in turn, so that nearly each has both its neighbours edited too."""
    chance = random.Random(0)
    targets = [
        (file, entity)
        for file, source in originals.items()
        for entity in functions_in(ast.parse(source))
    ]
    assert len(targets) >= count, f"These modules have only {len(targets)} functions."
    return [
        Edit(number, file, entity, chance.choice(list(Operation)))
        for number, (file, entity) in enumerate(targets[:count])
    ]


def work(folder: Path, edits: list[Edit], start: Barrier) -> None:
    start.wait()
    waiting = deque(edits)
    while waiting:
        edit = waiting.popleft()
        try:
            edit.apply(folder)
        except EditRefused as refused:
            print(f"{edit} was refused: {refused}")
            if refused.code == "file_busy":  # Any other refusal counts as a lost edit.
                waiting.append(edit)


def at_once(folders: list[Path], edits: list[Edit]) -> None:
    context = multiprocessing.get_context("spawn")
    start = context.Barrier(PROCESSES)
    workers = [
        context.Process(target=work, args=(folder, edits[number::PROCESSES], start))
        for number, folder in enumerate(folders)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def faults(folder: Path, originals: dict[str, bytes], edits: list[Edit]) -> int:
    """The edits that were lost or misplaced. A file that is wrong in any other way counts one."""
    total = 0
    for file, source in originals.items():
        expected, found = ast.parse(source), ast.parse((folder / file).read_bytes())
        functions, own = functions_in(expected), [each for each in edits if each.file == file]
        for edit in own:
            edit.apply_to_tree(*functions[edit.entity])
        if ast.dump(expected) != ast.dump(found):
            due, got = (set(_placed(tree)) for tree in (expected, found))
            wrong = {name for name, _ in due ^ got}
            total += max(1, sum(each.entity in wrong or each.mark in wrong for each in own))
    return total


def _placed(tree: ast.Module) -> Iterator[tuple[str, str]]:
    for name, (function, _) in functions_in(tree).items():
        is_new = function.name.startswith("edit_")
        yield function.name if is_new else name, name + ast.dump(function)


def git(folder: Path, *arguments: str, check: bool = True) -> None:
    identity = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    alone = {
        "GIT_CONFIG_GLOBAL": "/dev/null",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PATH": os.environ["PATH"],
    }
    command = ["git", *identity, *arguments]
    subprocess.run(command, cwd=folder, env=alone, check=check, capture_output=True)


def merge_conflicts(folder: Path, edits: list[Edit]) -> int:
    """Each conflict is counted, and then settled by keeping both sides, so that merging goes on."""
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "The base")
    trees = [folder.with_name(f"branch-{number}") for number in range(PROCESSES)]
    for tree in trees:
        git(folder, "worktree", "add", str(tree))
    at_once(trees, edits)
    conflicts = 0
    for tree in trees:
        git(tree, "commit", "-am", "Edits")
        git(folder, "merge", "--no-ff", "--no-commit", tree.name, check=False)
        for path in folder.glob("*.py"):
            conflicts += len(re.findall(rb"^<{7} HEAD$", text := path.read_bytes(), re.MULTILINE))
            path.write_bytes(re.sub(rb"(?m)^(<{7} HEAD|={7}|>{7} branch-\d)\n", b"", text))
        git(folder, "commit", "-am", f"Merge {tree.name}")
    return conflicts


def measure(count: int) -> tuple[int, int]:
    library = Path(sysconfig.get_path("stdlib"))
    originals = {f"{name}.py": (library / f"{name}.py").read_bytes() for name in MODULES}
    edits = plan(originals, count)
    originals = {each.file: originals[each.file] for each in edits}
    print(f"{len(edits):,} edits to {len(originals)} files, by {PROCESSES} processes.")
    with tempfile.TemporaryDirectory(prefix="rensei-bench-") as scratch:
        shared, merged = Path(scratch, "shared"), Path(scratch, "merged")
        for folder in (shared, merged):
            folder.mkdir()
            for file, source in originals.items():
                (folder / file).write_bytes(source)
        at_once([shared] * PROCESSES, edits)
        return faults(shared, originals, edits), merge_conflicts(merged, edits)


def main() -> int:
    lost, conflicts = measure(EDITS)
    print(f"Lost or misplaced: {lost}. Conflicts in git merge: {conflicts}.")
    figures = {"ours": lost, "baseline": conflicts, "unit": "edits lost, or merge conflicts"}
    print(json.dumps({"name": "entities", **figures, "met": not lost}))
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main())
