"""Which wall a host puts around a session's commands."""

from apps.runner.containers import Containers
from apps.runner.layout import Host
from apps.runner.protocol import Job
from apps.runner.sandbox import NoSandbox, Sandbox, Surroundings


def surroundings_for(job: Job, host: Host) -> Surroundings:
    if host.containers:
        return Containers(job, host)
    return Sandbox(job, host) if host.bwrap else NoSandbox(job, host)
