"""Sessions as Docker containers, with each folder of the work area in a volume of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from django.conf import settings
from pydantic import Field

from apps.core.errors import Unavailable
from apps.pools import containers
from apps.pools.containers import AREA, Container, ContainerOptions, ContainerProvider
from apps.pools.contract import Isolation
from apps.pools.docker_engine import Engine
from apps.pools.models import Pool, WorkArea
from apps.runner.protocol import Job

_THE_HOST = "host.docker.internal"
_ORDER = AREA.root / containers.ORDER


class DockerOptions(ContainerOptions):
    engine: Annotated[str, Field(pattern=r"^(unix:///[^\x00]+|https://[\w.-]+(:\d{1,5})?)$")]
    network: Annotated[str, Field(pattern=r"^\w[\w.-]*$")] = "bridge"
    """The runner's. The agent has none."""


@contextmanager
def _engine_of(pool: Pool) -> Iterator[Engine]:
    options = DockerOptions(**pool.options)
    trust = {"ca_certificate": options.ca_certificate, "credential": pool.credential}
    with Engine(options.engine, **trust) as engine:
        engine.agree_on_a_version()
        yield engine


def _name(area: object, part: str) -> str:
    return f"rensei-{area}-{part}"


def _platform_url(options: DockerOptions) -> str:
    """In a container, loopback is its own. Docker Desktop has a name for the host's."""
    ours = urlsplit(settings.RENSEI_URL)
    if ours.hostname in ("127.0.0.1", "localhost") and options.network != "host":
        ours = ours._replace(netloc=ours.netloc.replace(ours.hostname, _THE_HOST))
    return options.platform_url or ours.geturl()


def _mount(area: WorkArea, job: Job, folder: Path, *, read_only: bool) -> dict[str, Any]:
    if folder == containers.MIRRORS:  # One for each repository, which stays warm.
        volume, labels = _name("mirror", Path(job.checkout.mirror).stem), {"rensei.mirror": ""}
    elif folder == containers.SHARED_TREE:
        volume, labels = _name(job.shared_area, AREA.tree.name), {"rensei.area": job.shared_area}
    else:
        volume, labels = _name(area, folder.name), {"rensei.area": str(area)}
    place = {"Type": "volume", "Source": volume, "Target": str(folder), "ReadOnly": read_only}
    return place | {"VolumeOptions": {"Labels": labels}}


def _config(area: WorkArea, job: Job, container: Container) -> dict[str, Any]:
    options = DockerOptions(**area.pool.options)
    memory = container.memory_mb * 2**20
    return {
        "Image": options.image,
        "Entrypoint": container.command,
        "User": f"{containers.USER}:{containers.USER}",
        "WorkingDir": "/",
        "Healthcheck": {"Test": ["NONE"]},
        "Labels": {"rensei.area": str(area), "rensei.session": job.session_id},
        "HostConfig": {
            "NetworkMode": options.network if container.role == "runner" else "none",
            "Mounts": [
                _mount(area, job, folder, read_only=folder in container.reads)
                for folder in (*container.writes, *container.reads)
            ],
            "Tmpfs": {str(folder): "exec,mode=1777" for folder in containers.SCRATCH},
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "IpcMode": "private",
            "Init": False,  # Only a container's first process is safe from its commands.
            "Memory": memory,
            "MemorySwap": memory,
            "PidsLimit": container.processes or -1,
            "NanoCpus": round(options.cpus * 10**9) if container.role == "agent" else 0,
        },
    }


class DockerProvider(ContainerProvider):
    options_shape = DockerOptions

    def isolation(self, pool: Pool) -> Isolation:
        return Isolation.SEALED

    def obstacle(self, pool: Pool) -> str | None:
        image = DockerOptions(**pool.options).image
        try:
            with _engine_of(pool) as engine:
                return None if engine.has_image(image) else f"{image} is about to be pulled."
        except Unavailable as error:
            return error.message

    def obstacle_after_mending(self, pool: Pool) -> str | None:
        """It pulls the image, so that no session's lease runs meanwhile."""
        try:
            with _engine_of(pool) as engine:
                engine.pull_if_missing(DockerOptions(**pool.options).image)
        except Unavailable as error:
            return error.message
        return None

    def start(self, area: WorkArea, job: Job) -> None:
        runner = _name(area, "runner")
        order = containers.order_for(job, _platform_url(DockerOptions(**area.pool.options)))
        with _engine_of(area.pool) as engine:
            if engine.is_running(runner):
                return
            for container in containers.for_job(job, order=_ORDER):
                engine.remove(name := _name(area, container.role))
                engine.create(name, _config(area, job, container))
            engine.put_file(runner, _ORDER, order)
            for role in containers.ROLES:  # The runner is last: if it runs, all do.
                engine.start(_name(area, role))

    def is_alive(self, area: WorkArea) -> bool:
        with _engine_of(area.pool) as engine:
            return engine.is_running(_name(area, "runner"))

    def stop(self, area: WorkArea) -> None:
        with _engine_of(area.pool) as engine:
            for role in containers.ROLES:
                engine.kill(_name(area, role))

    def remove(self, area: WorkArea) -> None:
        with _engine_of(area.pool) as engine:
            for role in containers.ROLES:
                engine.remove(_name(area, role))
            for folder in containers.AREA_FOLDERS:
                engine.remove_volume(_name(area, folder.name))
