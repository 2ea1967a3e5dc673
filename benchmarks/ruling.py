"""A ruling's round trip under 100 policies, beside a bare insert and signature.

Ours is timed where an agent meets it: inside the sandbox, from the request to the answer, which
leaves only once its signed entry has been committed.
"""

import hashlib
import json
import shlex
import statistics
import sys
import time

import psycopg
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.stack import Stack, running
from rensei.cli.client import Api
from rensei.stack.control import live_runners

POLICIES = 100
WARM_UP, RULINGS = 50, 1000
TARGET_MS = 25

AGENT = f"""
import json, os, time
from urllib.request import urlopen
times = []
for number in range({WARM_UP + RULINGS}):
    call = {{"action": "shell.run", "target": f"pytest -k {{number}} | tail -n 5", "tool": "run"}}
    began = time.perf_counter()
    with urlopen(os.environ["RENSEI_RULING_URL"], json.dumps(call).encode()) as reply:
        assert json.load(reply)["allowed"]
    times.append(round(1000 * (time.perf_counter() - began), 3))
with open(os.environ["RENSEI_RESULT"], "w") as result:
    json.dump({{"verdict": "blocked", "summary": json.dumps(times)}}, result)
"""


def ours(stack: Stack) -> list[float]:
    api = Api.of(stack.home)
    rule = 'forbid (principal, action, resource is Command) when {{ resource.program == "p{}" }};'
    api.post("policies", text="\n".join(map(rule.format, range(POLICIES))))
    run = api.post(
        "runs",
        title="Ask for rulings",
        repository=str(stack.repository()),
        test_command="true",
        agent_command=shlex.join([sys.executable, "-c", AGENT]),
    )
    while run["status"] == "running":
        time.sleep(1)
        if live_runners(stack.home):
            continue  # Asking the API would add a load of our own to what is being timed.
        run = api.get(f"runs/{run['id']}")
    entries = api.get("audit/entries", limit=5000)["entries"]
    if sum(entry["type"] == "ruling.allowed" for entry in entries) <= WARM_UP + RULINGS:
        raise SystemExit(f"Not every ruling is on the chain. {run['reason']}")
    return json.loads(api.get(f"sessions/{run['steps'][1]['sessions'][0]['id']}")["summary"])


def bare(stack: Stack) -> list[float]:
    key, times = Ed25519PrivateKey.generate(), []
    with psycopg.connect(stack.home.state()["settings"]["DATABASE_URL"], autocommit=True) as db:
        db.execute("CREATE TABLE bare (seq serial PRIMARY KEY, entry text, sig bytea)")
        for number in range(WARM_UP + RULINGS):
            began = time.perf_counter()
            entry = json.dumps({"number": number, "data": "x" * 500})
            signature = key.sign(hashlib.sha256(entry.encode()).digest())
            db.execute("INSERT INTO bare (entry, sig) VALUES (%s, %s)", [entry, signature])
            times.append(1000 * (time.perf_counter() - began))
    return times


def percentiles(name: str, times: list[float]) -> float:
    """Prints the median too. Returns p99."""
    cuts = statistics.quantiles(times[WARM_UP:], n=100)
    print(f"{name}: p50 {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms")
    return round(cuts[98], 2)


def main() -> int:
    with running() as stack:
        p99, baseline = percentiles("ours", ours(stack)), percentiles("bare", bare(stack))
    met = p99 <= TARGET_MS
    print(
        json.dumps({"name": "ruling", "ours": p99, "baseline": baseline, "unit": "ms", "met": met})
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
