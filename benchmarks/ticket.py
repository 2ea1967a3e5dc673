"""Ticket to merge, beside a bare shell script that does the same work. Also a warm start.

Ours is timed as a user meets it: from the start of `rensei run` to the end of
`rensei approve --wait`, on a stack that is up. The two take turns, and the medians are compared.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.stack import Stack, running, timed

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


def ours(stack: Stack, repo: Path) -> None:
    flags = ["--repo", str(repo), "--test", TEST, "--agent-command", AGENT, "--json"]
    stack.rensei("approve", json.loads(stack.rensei("run", "Fix it", *flags))["id"], "--wait")


def bare(stack: Stack, repo: Path) -> None:
    scratch = Path(tempfile.mkdtemp(dir=stack.folder))
    stack.call("sh", "-ec", BARE_SCRIPT, cwd=scratch, REPO=str(repo), AGENT=AGENT, TEST=TEST)


def seconds_to_merge(stack: Stack, way: Callable[[Stack, Path], None]) -> float:
    repo = stack.repository(files=FILES)
    seconds = timed(lambda: way(stack, repo))
    stack.call("sh", "-c", TEST, cwd=repo)  # It counts only if the fix really landed.
    return seconds


def seconds_to_start(stack: Stack) -> float:
    stack.rensei("down")
    return timed(lambda: stack.rensei("up", "--detach"))


def one_round(stack: Stack) -> tuple[float, float, float]:
    start = seconds_to_start(stack)
    baseline, merged = seconds_to_merge(stack, bare), seconds_to_merge(stack, ours)
    print(f"ours {merged:.2f} s, bare script {baseline:.2f} s, warm start {start:.2f} s")
    return merged, baseline, start


def main() -> int:
    with running() as stack:
        rounds = [one_round(stack) for _ in range(ROUNDS)]
    merged, baseline, start = (statistics.median(times) for times in zip(*rounds, strict=True))
    met = merged <= TARGET_RATIO * baseline and start <= TARGET_WARM_START_SECONDS
    figures = {
        "name": "ticket",
        "ours": round(merged, 2),
        "baseline": round(baseline, 2),
        "unit": "s",
    }
    more = {"met": met, "ratio": round(merged / baseline, 3), "warm_start": round(start, 2)}
    print(json.dumps(figures | more))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
