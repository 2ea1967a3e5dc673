"""The time to find a change's drift, beside reading the whole import graph.

The large repository is a copy of Django, and the small one has three files. Each change is read
as `repo.drift` reads it, first with an empty index and then with a full one. The parser's process
has been started, as it has in a worker after its first ticket.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import django

from apps.codeintel.architecture import architecture_of
from apps.codeintel.drift import Drift
from apps.codeintel.index import Index, index_at
from apps.codeintel.snapshots import Changed, Objects, Reader
from apps.runner.git import EXECUTABLE, ISOLATED

ROUNDS = 5
SMALL = {"app/a.py": "import app.b\n", "app/b.py": "import os\n", "app/c.py": "import app.a\n"}
CHANGES = {
    "no new import": ("django/views/generic/base.py", "x = 1", False),
    "an import with the grain": ("django/views/static.py", "import django.utils.text", False),
    "an import against it": ("django/utils/text.py", "import django.contrib.admin", True),
}


class Sample:
    def __init__(self, path: Path) -> None:
        self.path, self.git = path, [EXECUTABLE, "-C", str(path)]
        self._run("init", "-q")
        self._run("add", "-A")
        self._run("commit", "-qm", "Base")
        self._run("tag", "base")

    def _run(self, *arguments: str) -> str:
        return subprocess.check_output([*self.git, *arguments], env=ISOLATED, text=True)

    def change(self, file: str, line: str) -> None:
        self._run("reset", "-q", "--hard", "base")
        with (self.path / file).open("a") as source:
            print(line, file=source)
        self._run("commit", "-qam", "Change")

    def drift(self, file: str, *, afresh: bool) -> Drift:
        if afresh:
            (self.path / ".git/imports").unlink(missing_ok=True)
        _, _, old, new, *_ = self._run("diff-tree", "-r", "--find-renames", "base", "HEAD").split()
        with Objects(self.git, ISOLATED) as objects, index_at(self.path / ".git/imports") as index:
            changes = [Changed(file, file, old, new)]
            return Reader(index).drift_of_commits(objects, "base", "HEAD", changes)

    def whole_graph(self) -> None:
        with Objects(self.git, ISOLATED) as objects:
            architecture_of(Reader(Index()).graph(objects.blobs_in("HEAD"), objects.read), "", {})


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return round(statistics.median(times), 1)


def measure(sample: Sample, label: str, file: str, line: str, drifts: bool) -> float:
    sample.change(file, line)
    assert sample.drift(file, afresh=True).drifted == drifts, label
    cold, warm = (milliseconds(partial(sample.drift, file, afresh=each)) for each in (True, False))
    print(f"{label}: {cold} ms with an empty index, and {warm} ms with a full one.")
    return cold


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="rensei-bench-") as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        (small / "app").mkdir(parents=True)
        for name, text in SMALL.items():
            (small / name).write_text(text)
        measure(Sample(small), "Three files, a new cycle", "app/b.py", "import app.c", True)
        unwanted = shutil.ignore_patterns("__pycache__", "locale", "static")
        shutil.copytree(Path(django.__file__).parent, large / "django", ignore=unwanted)
        sample = Sample(large)
        times = [measure(sample, f"Django, {label}", *each) for label, each in CHANGES.items()]
        whole = milliseconds(sample.whole_graph)
    met = times[0] < whole / 10
    figures = {"ours": times[0], "baseline": whole, "unit": "ms for a change with no new import"}
    print(json.dumps({"name": "drift", **figures, "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
