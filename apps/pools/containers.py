"""What Docker and Kubernetes pools share: a session's three containers, and the folders of each."""

import json
import ssl
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from apps.pools.contract import Options, Provider
from apps.pools.daemons import with_only_its_own_secrets
from apps.pools.models import Pool
from apps.pools.remote import trusting
from apps.runner.harnesses import DRIVEN
from apps.runner.layout import Host, Layout
from apps.runner.protocol import Job

USER = 10001
"""The image's, who owns the folders below."""
AREA = Layout(Path("/session/area"))
MIRRORS = Path("/session/mirrors")
SHARED_TREE = Path("/session/shared")
AREA_FOLDERS = (AREA.root, AREA.tree, AREA.home, AREA.inbox, AREA.outbox, AREA.delivery)
SCRATCH = (Path("/tmp"), Path("/dev/shm"))
HARNESSES = Path("/opt/rensei/cache/harnesses")
ORDER = "order.json"
ROLES = ("agent", "delivery", "runner")
_OWN_MEMORY_MB = 2048
"""For the runner, and for delivery. Nearly all of it is for git, on a large repository."""
_OWN_PROCESSES = 1024
_TAGGED = r"^\w[\w.-]*(:\d+)?(/\w[\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$"


class ContainerOptions(Options):
    image: Annotated[str, Field(pattern=_TAGGED)]
    harnesses: list[str] = []
    """Those of the installable ones that the image holds."""
    platform_url: Annotated[str, Field(pattern=r"^(https?://[\w.-]+(:\d{1,5})?)?$")] = ""
    ca_certificate: str = ""
    cpus: Annotated[float, Field(ge=0, le=1024)] = 0
    """For the agent's container. 0 is no limit."""

    @field_validator("image")
    @classmethod
    def _names_one_image(cls, image: str) -> str:
        if ":" not in image.rpartition("/")[2]:  # Docker would pull every tag.
            raise ValueError("give it a tag or a digest")
        return image

    @field_validator("harnesses")
    @classmethod
    def _are_known(cls, names: list[str]) -> list[str]:
        if not set(names) <= DRIVEN.keys():
            raise ValueError(f"choose from {', '.join(DRIVEN)}")
        return names

    @field_validator("ca_certificate")
    @classmethod
    def _is_pem(cls, text: str) -> str:
        try:
            if text:
                trusting(text)
        except (ssl.SSLError, TypeError):
            raise ValueError("give the certificate itself, as PEM") from None
        return text


class ContainerProvider(Provider):
    def has_harness(self, pool: Pool, name: str) -> bool:
        return super().has_harness(pool, name) or name in pool.options.get("harnesses", [])


@dataclass(frozen=True)
class Container:
    role: str
    command: list[str]
    writes: list[Path]
    reads: list[Path] = field(default_factory=list)
    memory_mb: int = _OWN_MEMORY_MB
    processes: int = _OWN_PROCESSES
    """As for memory, 0 is no limit."""


def for_job(job: Job, *, order: Path) -> list[Container]:
    delivery = Container("delivery", _wall(AREA.delivery), [AREA.tree, AREA.delivery], [MIRRORS])
    return [_runner(job, order), _agent(job), delivery]


def _runner(job: Job, order: Path) -> Container:
    """It alone has the job, with its tokens: in a file, since arguments and variables are shown."""
    start = 'exec < "$0"; rm -f "$0" 2> /dev/null; exec python -I -m apps.runner'
    shared = [SHARED_TREE] if job.shared_area else []
    return Container("runner", ["sh", "-c", start, str(order)], [*AREA_FOLDERS, MIRRORS, *shared])


def _agent(job: Job) -> Container:
    """For set-up, the harness, tools and tests."""
    writes, reads = [AREA.tree, AREA.home, AREA.outbox], [AREA.inbox, MIRRORS]
    if job.shared_area:
        (writes if job.brief.work_type == "development" else reads).append(SHARED_TREE)
    limits = job.limits
    return Container("agent", _wall(AREA.inbox), writes, reads, limits.memory_mb, limits.processes)


def _wall(meeting_folder: Path) -> list[str]:
    return ["python", "-I", "-m", "apps.runner.wall.server", *map(str, [meeting_folder, *SCRATCH])]


def order_for(job: Job, platform_url: str) -> bytes:
    host = Host(
        str(AREA.root),
        bwrap="",
        harnesses=str(HARNESSES),
        hidden=[],
        shared_tree=job.shared_area and str(SHARED_TREE),
        containers=True,
        mirrors=str(MIRRORS),
    )
    job = replace(with_only_its_own_secrets(job), platform_url=platform_url)
    return json.dumps({"host": asdict(host), "job": asdict(job)}).encode()
