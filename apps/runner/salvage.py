"""Saving what a session left in its tree, when its own runner did not deliver it."""

from apps.runner.clock import AwakeClock
from apps.runner.layout import Host
from apps.runner.platform import Platform, Rejected
from apps.runner.protocol import Job
from apps.runner.walls import surroundings_for
from apps.runner.worktree import Undeliverable, WorkTree


def salvage(job: Job, host: Host) -> None:
    clock = AwakeClock()
    platform, sandbox = Platform(job, clock), surroundings_for(job, host)
    delivery, problem = sandbox.layout.delivery, ""
    try:
        if (delivery / "info/exclude").exists():  # Without it, no agent has started.
            for lock in delivery.rglob("*.lock"):  # Of a git that was killed.
                lock.unlink()
            tree = WorkTree(job, sandbox, clock)
            tree.require_room_to_copy()
            platform.put_file("salvage", tree.bundle())
            return
    except (OSError, Rejected, Undeliverable) as error:
        problem = str(error)
    platform.post("salvage", {"problem": problem})
