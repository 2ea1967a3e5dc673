"""Sessions as Kubernetes Jobs. A work area is its pod's, and goes with it."""

import os
import re
from pathlib import Path

import httpx
from django.conf import settings

from apps.core.errors import Unavailable
from apps.pools import kubernetes_objects as objects
from apps.pools.containers import ContainerProvider, order_for
from apps.pools.contract import Isolation
from apps.pools.kubernetes_objects import KubernetesOptions, Manifest
from apps.pools.models import Pool, WorkArea
from apps.pools.remote import Remote, trusting
from apps.runner.protocol import Job

OWN_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_MAX_SECRET_BYTES = 2**20
_RESOURCES = {"Job": "jobs", "NetworkPolicy": "networkpolicies", "Secret": "secrets"}
_ENDINGS = {"Complete", "Failed", "FailureTarget"}


def _own_access() -> tuple[str, str, str]:
    """Read each time, since a kubelet renews the token."""
    try:
        host, port = (os.environ[f"KUBERNETES_SERVICE_{part}"] for part in ("HOST", "PORT"))
        authority, token = ((OWN_ACCOUNT / name).read_text() for name in ("ca.crt", "token"))
    except (KeyError, OSError):
        advice = "Mount its token, or give the pool a `server` and a credential."
        raise Unavailable(f"The worker has no Kubernetes service account. {advice}") from None
    return str(httpx.URL(scheme="https", host=host, port=int(port))), authority, token


class _Namespace(Remote):
    def __init__(self, pool: Pool) -> None:
        self.chosen = options = KubernetesOptions(**pool.options)
        stored = options.server, options.ca_certificate, pool.credential
        server, authority, token = _own_access() if options.in_cluster else stored
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise Unavailable("The pool's credential must be a service account's token.")
        super().__init__(
            f"Kubernetes at {server}",
            base_url=server,
            headers={"Authorization": f"Bearer {token}"},
            verify=trusting(authority),
        )

    def _path(self, version: str, kind: str) -> str:
        group = f"/apis/{version}" if "/" in version else f"/api/{version}"
        return f"{group}/namespaces/{self.chosen.namespace}/{_RESOURCES[kind]}"

    def create(self, manifest: Manifest) -> httpx.Response:
        """One of that name may be there, from an earlier try."""
        path = self._path(manifest["apiVersion"], manifest["kind"])
        strictly = {"fieldValidation": "Strict"}
        return self.call("POST", path, json=manifest, params=strictly, or_else=[409])

    def job(self, name: str) -> httpx.Response:
        return self.call("GET", f"{self._path('batch/v1', 'Job')}/{name}", or_else=[404])

    def delete_job(self, name: str) -> None:
        path = f"{self._path('batch/v1', 'Job')}/{name}"
        with_all_it_owns = {"propagationPolicy": "Background"}
        self.call("DELETE", path, params=with_all_it_owns, or_else=[404])


def _name(area: WorkArea) -> str:
    return f"rensei-{area}"


class KubernetesProvider(ContainerProvider):
    options_shape = KubernetesOptions
    runtime = "cloud"
    keeps_areas = shares_trees = False
    seconds_to_start = 240

    def isolation(self, pool: Pool) -> Isolation:
        return Isolation.CONTAINER

    def can_be_asked_here(self, pool: Pool) -> bool:
        """In a deployment, only workers have the account that may make Jobs."""
        if not KubernetesOptions(**pool.options).in_cluster:
            return True
        return "KUBERNETES_SERVICE_HOST" in os.environ and (OWN_ACCOUNT / "token").exists()

    def obstacle(self, pool: Pool) -> str | None:
        """Only a cluster that knows the token, and lets it in there, says that a Job is missing."""
        try:
            with _Namespace(pool) as namespace:
                namespace.read(namespace.job("rensei-none"), "details", "kind")
        except Unavailable as error:
            return error.message
        return None

    def start(self, area: WorkArea, job: Job) -> None:
        with _Namespace(area.pool) as namespace:
            name, options = _name(area), namespace.chosen
            order = order_for(job, options.platform_url or settings.RENSEI_URL)
            if len(order) > _MAX_SECRET_BYTES:
                said = "Its prompt and attachments are over the 1 MiB that a Secret holds."
                raise OSError(f"{said} Shorten them, or use another pool.")
            reply = namespace.create(objects.job_for(name, job, options))
            owner = namespace.read(
                reply if reply.is_success else namespace.job(name), "metadata", "uid"
            )
            namespace.create(objects.network_policy_for(name, owner, options))
            namespace.create(objects.secret_for(name, owner, order))  # The pod waits for this.

    def is_alive(self, area: WorkArea) -> bool:
        """Its other containers end when the runner's does, and the Job with them."""
        with _Namespace(area.pool) as namespace:
            if not (reply := namespace.job(_name(area))).is_success:
                return False
            conditions = namespace.read(reply, "status").get("conditions", [])
        return not any(c["type"] in _ENDINGS and c["status"] == "True" for c in conditions)

    def stop(self, area: WorkArea) -> None:
        with _Namespace(area.pool) as namespace:
            namespace.delete_job(_name(area))

    def remove(self, area: WorkArea) -> None:
        self.stop(area)
