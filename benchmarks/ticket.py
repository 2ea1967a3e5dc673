"""Ticket to merge, beside a bare shell script that does the same work. Also a warm start.

Ours is timed as a user meets it: from the start of `rensei run` to the end of
`rensei approve --wait`, on a stack that is up. The two take turns, and the medians are compared.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from apps.runner.git import ISOLATED
from rensei.home import cache_folder

ROUNDS = 3
FILES = 200
TARGET_RATIO = 1.25
TARGET_WARM_START_SECONDS = 10

TEST = "grep -q fixed fix.txt"
AGENT = """
sleep 5
if [ "$RENSEI_WORK_TYPE" = development ]; then echo fixed > fix.txt; fi
echo '{"verdict": "passed", "summary": "Done."}' > "$RENSEI_RESULT"
"""
BARE_SCRIPT = """
stage() {
    git clone -q -b "$2" "$REPO" "$1"
    (cd "$1" && RENSEI_WORK_TYPE="$1" RENSEI_RESULT=../result.json sh -c "$AGENT")
}
stage research main
stage development main
git -C development add -A
git -C development commit -qm "Fix it"
git -C development push -q origin HEAD:refs/heads/fix
git clone -q -b fix "$REPO" test
(cd test && sh -c "$TEST")
stage qa fix
git -C "$REPO" merge -q --no-ff -m "Merge fix" fix
"""


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.startswith("SSL_CERT_")},
            **ISOLATED,
            "HOME": str(folder / "user"),
            "RENSEI_HOME": str(folder / "state"),
            "RENSEI_CACHE": str(cache_folder()),
        }

    def call(self, *command: str, cwd: Path | None = None, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def rensei(self, *arguments: str) -> str:
        return self.call(str(Path(sys.executable).with_name("rensei")), *arguments)

    def ours(self, repo: Path) -> None:
        flags = ["--repo", str(repo), "--test", TEST, "--agent-command", AGENT, "--json"]
        self.rensei("approve", json.loads(self.rensei("run", "Fix it", *flags))["id"], "--wait")

    def bare(self, repo: Path) -> None:
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        self.call("sh", "-ec", BARE_SCRIPT, cwd=scratch, REPO=str(repo), AGENT=AGENT, TEST=TEST)

    def seconds_to_merge(self, way: Callable[[Path], None]) -> float:
        repo = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(FILES):
            (repo / f"module_{number}.py").write_text(f"VALUE = {number}\n" * 50)
        self.call("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", cwd=repo)
        seconds = timed(lambda: way(repo))
        self.call("sh", "-c", TEST, cwd=repo)  # It counts only if the fix really landed.
        return seconds

    def seconds_to_start(self) -> float:
        self.rensei("down")
        return timed(lambda: self.rensei("up", "--detach"))


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> int:
    bench = Bench(Path(tempfile.mkdtemp(prefix="rensei-bench-")))
    rounds = []
    try:
        bench.rensei("up", "--detach", "--port", "0")
        for _ in range(ROUNDS):
            start = bench.seconds_to_start()
            bare, ours = bench.seconds_to_merge(bench.bare), bench.seconds_to_merge(bench.ours)
            print(f"ours {ours:.2f} s, bare script {bare:.2f} s, warm start {start:.2f} s")
            rounds.append((ours, bare, start))
    finally:
        bench.rensei("down")
        shutil.rmtree(bench.folder)

    ours, bare, start = (statistics.median(times) for times in zip(*rounds, strict=True))
    met = ours <= TARGET_RATIO * bare and start <= TARGET_WARM_START_SECONDS
    figures = {"name": "ticket", "ours": round(ours, 2), "baseline": round(bare, 2), "unit": "s"}
    more = {"met": met, "ratio": round(ours / bare, 3), "warm_start": round(start, 2)}
    print(json.dumps(figures | more))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
