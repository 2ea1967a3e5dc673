"""`python -I -m apps.runner`. The job holds secrets, so it comes on standard input."""

import gc
import json
import os
import sys

from apps.runner import nursery
from apps.runner.layout import Host
from apps.runner.mirrors import as_seen_from
from apps.runner.platform import Fenced
from apps.runner.protocol import Job
from apps.runner.salvage import salvage
from apps.runner.session import HostedSession


def main() -> int:
    gc.freeze()  # Or Python would walk all that was imported, on the way out.
    if len(sys.argv) > 1:
        nursery.serve(int(sys.argv[1]))
    order = json.load(sys.stdin)
    host = Host.from_json(order["host"])
    job = as_seen_from(host, Job.from_json(order["job"]))
    os.chdir(host.work_area)
    try:
        if job.salvage:
            salvage(job, host)
        else:
            HostedSession(job, host).host()
    except Fenced as fenced:
        print(f"Stopped: {fenced}.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
