"""A Kubernetes pool's options, and the Job, NetworkPolicy and Secret that a session becomes."""

import base64
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, IPvAnyNetwork, model_validator

from apps.pools import containers
from apps.pools.containers import AREA, Container, ContainerOptions
from apps.pools.contract import Options
from apps.runner.protocol import Job

Manifest = dict[str, Any]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")]

_ORDER = Path("/run/rensei") / containers.ORDER
_VOLUMES = Path("/session")
_PEOPLES_TIME_SECONDS = 24 * 3600
"""A session's own clock stops while a person has the pen or is asked, and a Job's does not."""
_KEEP_ENDED_SECONDS = 3600
_UNPRIVILEGED = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


class Way(Options):
    """Addresses that a session's pod may connect to."""

    cidr: IPvAnyNetwork
    but: list[IPvAnyNetwork] = []
    ports: Annotated[list[Annotated[int, Field(ge=1, le=65535)]], Field(min_length=1)] = [443]


class KubernetesOptions(ContainerOptions):
    server: Annotated[str, Field(pattern=r"^(https://[\w.-]+(:\d{1,5})?(/[\w.-]+)*)?$")] = ""
    in_cluster: bool = False
    namespace: Name = "rensei-sessions"
    platform_namespace: Name = "rensei"
    egress: list[Way] = []
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, str]] = []
    pull_secret: str = ""

    @model_validator(mode="after")
    def _has_one_cluster(self) -> Self:
        if self.in_cluster == bool(self.server):
            raise ValueError("give either `server` or `in_cluster`")
        return self


def _metadata(name: str, owner: str = "") -> Manifest:
    labels = {"app.kubernetes.io/name": "rensei-session", "app.kubernetes.io/instance": name}
    job = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": owner}
    return {"name": name, "labels": labels} | ({"ownerReferences": [job]} if owner else {})


def job_for(name: str, job: Job, options: KubernetesOptions) -> Manifest:
    three = containers.for_job(job, order=_ORDER)
    pod = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(["runAsUser", "runAsGroup", "fsGroup"], containers.USER),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "nodeSelector": options.node_selector,
        "tolerations": options.tolerations,
        "imagePullSecrets": [{"name": options.pull_secret}] if options.pull_secret else [],
        "volumes": _volumes(name, job, three),
        "initContainers": [_maker_of_folders(options)],
        "containers": [_container(each, options) for each in three],
    }
    labels = _metadata(name)["labels"] | {"rensei-session": job.session_id}
    stays = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,  # The platform replaces a lost session, with new tokens.
            "activeDeadlineSeconds": 2 * job.timeout_seconds + _PEOPLES_TIME_SECONDS,
            "ttlSecondsAfterFinished": _KEEP_ENDED_SECONDS,
            "template": {"metadata": {"labels": labels, "annotations": stays}, "spec": pod},
        },
    }


def _scratch_of(container: Container) -> dict[str, Path]:
    return {f"{container.role}-{folder.name}": folder for folder in containers.SCRATCH}


def _volumes(name: str, job: Job, three: list[Container]) -> list[Manifest]:
    # The runner holds a session to its limit, and says so. A kubelet would only evict the pod.
    room = {"sizeLimit": f"{2 * job.limits.disk_mb}Mi"} if job.limits.disk_mb else {}
    scratch = [volume for container in three for volume in _scratch_of(container)]
    return [
        {"name": "order", "secret": {"secretName": name, "defaultMode": 0o440}},
        {"name": AREA.root.name, "emptyDir": room},
        {"name": containers.MIRRORS.name, "emptyDir": {}},
        *({"name": volume, "emptyDir": {"medium": "Memory"}} for volume in scratch),
    ]


def _mount(folder: Path, *, read_only: bool = False) -> Manifest:
    volume, *within = folder.relative_to(_VOLUMES).parts
    place = {"name": volume, "mountPath": str(folder), "readOnly": read_only}
    return place | ({"subPath": "/".join(within)} if within else {})


def _maker_of_folders(options: KubernetesOptions) -> Manifest:
    """A kubelet would make them as root, and git does not work in another user's folder."""
    little = {"cpu": "50m", "memory": "32Mi"}
    return {
        "name": "folders",
        "image": options.image,
        "command": ["mkdir", "-p", *map(str, containers.AREA_FOLDERS)],
        "securityContext": _UNPRIVILEGED,
        "resources": {"requests": little, "limits": {"memory": little["memory"]}},
        "volumeMounts": [_mount(AREA.root)],
    }


def _container(container: Container, options: KubernetesOptions) -> Manifest:
    folders = [*container.writes, *container.reads]
    mounts = [
        _mount(folder, read_only=folder in container.reads)
        for folder in folders
        if folder.parent not in folders
    ]
    mounts += [{"name": n, "mountPath": str(path)} for n, path in _scratch_of(container).items()]
    if container.role == "runner":
        mounts.append({"name": "order", "mountPath": str(_ORDER.parent), "readOnly": True})
    return {
        "name": container.role,
        "image": options.image,
        "command": container.command,
        "workingDir": "/",
        "securityContext": _UNPRIVILEGED,
        "resources": _resources(container, options),
        "volumeMounts": mounts,
    }


def _resources(container: Container, options: KubernetesOptions) -> Manifest:
    """An agent mostly waits for its model, so it asks for a part of what it may use."""
    limits = {"memory": f"{container.memory_mb}Mi"} if container.memory_mb else {}
    if container.role != "agent":
        return {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": limits}
    thousandths = round(options.cpus * 1000)
    limits |= {"cpu": f"{thousandths}m"} if thousandths else {}
    cpu, memory = min(thousandths or 250, 250), min(container.memory_mb or 1024, 1024)
    return {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}, "limits": limits}


def _pods(namespace: str, labels: dict[str, str]) -> Manifest:
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "podSelector": {"matchLabels": labels},
    }


def network_policy_for(name: str, owner: str, options: KubernetesOptions) -> Manifest:
    """It holds for the whole pod: what the runner may reach, the agent may too."""
    platform = _pods(options.platform_namespace, {"app.kubernetes.io/component": "web"})
    names = _pods("kube-system", {"k8s-app": "kube-dns"})
    listed = [
        {
            "to": [{"ipBlock": {"cidr": str(way.cidr), "except": list(map(str, way.but))}}],
            "ports": [{"protocol": "TCP", "port": port} for port in way.ports],
        }
        for way in options.egress
    ]
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": _metadata(name, owner),
        "spec": {
            "podSelector": {"matchLabels": _metadata(name)["labels"]},
            "policyTypes": ["Ingress", "Egress"],
            "egress": [
                {"to": [platform]},
                {"to": [names], "ports": [{"protocol": p, "port": 53} for p in ("UDP", "TCP")]},
                *listed,
            ],
        },
    }


def secret_for(name: str, owner: str, order: bytes) -> Manifest:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": _metadata(name, owner),
        "immutable": True,
        "data": {containers.ORDER: base64.b64encode(order).decode()},
    }
