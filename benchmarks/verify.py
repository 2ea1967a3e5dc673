"""Entries verified a second on one core, beside bare Ed25519, and the verifier's peak memory.

An argument replaces the size of the large segment, for a quick look that meets no target.
"""

import hashlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from apps.verification import load_keys, verify_segment
from apps.verification.checkpoints import sign_checkpoint
from apps.verification.entries import GENESIS, entry_hash, from_base64, signed_bytes, to_base64
from apps.verification.keys import to_jwk
from apps.verification.merkle import Frontier, entry_leaf

SMALL, LARGE = 10_000, 1_000_000
ROUNDS = 7
TARGET_SHARE, TARGET_GROWTH = 0.6, 1.05

KEY = Ed25519PrivateKey.generate()
JWK = to_jwk(KEY.public_key().public_bytes_raw())
KEYS = json.dumps({"keys": [JWK]})
# A child's `ru_maxrss` starts at its parent's, so it reports its own peak.
COMMAND = """
import atexit, sys
from rensei.cli import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def ruling(seq: int) -> dict[str, object]:
    """The commonest entry of a real chain."""
    digest = hashlib.sha256(str(seq).encode()).hexdigest()
    call = {"ruling": str(uuid4()), "action": "shell.run", "target": digest, "tool": "run"}
    return {
        "seq": seq,
        "time": "2026-01-01T00:00:00.000000Z",
        "type": "ruling.allowed",
        "actor": f"session:{uuid4()}",
        "data": call | {"rules": ["commands"], "policy": digest},
        "key_id": JWK["kid"],
    }


def write(folder: Path, size: int) -> Path:
    org, prev, tree = str(uuid4()), GENESIS, Frontier()
    with (path := folder / f"{size}.jsonl").open("w") as file:
        for seq in range(1, size + 1):
            entry = ruling(seq) | {"org": org, "prev": prev}
            prev = entry_hash(entry)
            entry |= {"hash": prev, "sig": to_base64(KEY.sign(signed_bytes(prev)))}
            print(json.dumps(entry, separators=(",", ":")), file=file)
            tree.add(entry_leaf(prev))
    checkpoint = sign_checkpoint(org=org, size=size, root=tree.root, key=KEY)
    path.with_suffix(".checkpoint").write_text(checkpoint)
    path.with_suffix(".keys").write_text(KEYS)
    return path


def rate_of(work: Callable[[], None]) -> float:
    began = time.process_time()
    work()
    return SMALL / (time.process_time() - began)


def rates(segment: Path) -> tuple[float, float]:
    entries = map(json.loads, segment.read_text().splitlines())
    signatures = [(from_base64(each["sig"]), signed_bytes(each["hash"])) for each in entries]
    checkpoint, public_key = segment.with_suffix(".checkpoint").read_text(), KEY.public_key()

    def ours() -> None:
        with segment.open("rb") as file:
            verify_segment(file, load_keys(KEYS), checkpoint=checkpoint)

    def bare() -> None:
        for signature, message in signatures:
            public_key.verify(signature, message)

    ours_rates, bare_rates = zip(
        *((rate_of(ours), rate_of(bare)) for _ in range(ROUNDS)), strict=True
    )
    return statistics.median(ours_rates), statistics.median(bare_rates)


def peak_mib(segment: Path, size: int) -> float:
    """Of the whole `rensei verify` command. Prints its rate too."""
    given = [f"--{name}={segment.with_suffix(f'.{name}')}" for name in ("keys", "checkpoint")]
    command = [sys.executable, "-c", COMMAND, "verify", str(segment), *given, "--json"]
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - began
    if json.loads(done.stdout)["matched_through"] != size:
        raise SystemExit(f"Not every entry was checked. {done.stdout}")
    peak = int(re.findall(r"VmHWM:\s+(\d+) kB", done.stderr)[0]) / 1024
    print(f"rensei verify, {size:,} entries: {peak:.1f} MiB, {size / seconds:,.0f} a second")
    return peak


def main() -> int:
    large = int(sys.argv[1]) if sys.argv[1:] else LARGE
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = rates(small := write(Path(folder), SMALL))
        least = peak_mib(small, SMALL)
        growth = peak_mib(write(Path(folder), large), large) / least
    print(
        f"{ours / bare:.0%} of bare Ed25519; the large segment took {growth:.3f} times the memory"
    )
    met = ours >= TARGET_SHARE * bare and growth <= TARGET_GROWTH and large >= LARGE
    figures = {"ours": round(ours), "baseline": round(bare), "unit": "entries/s"}
    print(json.dumps({"name": "verify", **figures, "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
