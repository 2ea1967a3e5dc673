"""What a real apiserver lacks: a Job controller, a garbage collector and a kubelet.

It makes each Job's Pod through the apiserver, so that admission rules on it, and runs what was
admitted. It enforces no limit and no NetworkPolicy.
"""

import base64
import threading
import traceback
from datetime import UTC, datetime
from pathlib import Path

from apps.runner.bubblewrap import Hidden, Mount, Writable
from tests.support.containers import IMAGE, Runtime, end

NAMESPACE = "rensei-sessions"
SHIPPED = Path(__file__).parents[2] / "deploy/kubernetes/sessions.yaml"
_OWNED = {"api/v1": ["pods", "secrets"], "apis/networking.k8s.io/v1": ["networkpolicies"]}


class Node:
    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.runtime, self.violations = Runtime(folder), []
        self.pods = {}
        """By the name of the Job: each container's process, or None until the Pod starts."""
        self.is_full = False
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._is_over.set()
        self._thread.join()
        self.cluster.http.delete(self._path("apis/batch/v1", "jobs?propagationPolicy=Background"))
        self._round()
        self.runtime.close()
        assert not self.violations, self.violations[0]

    def _path(self, group, resource):
        return f"/{group}/namespaces/{NAMESPACE}/{resource}"

    def listed(self, group, resource):
        return self.cluster.http.get(self._path(group, resource)).json()["items"]

    def holds(self, name):
        kinds = [("apis/batch/v1", "jobs"), *((g, each) for g in _OWNED for each in _OWNED[g])]
        return any(name in str(each["metadata"]) for kind in kinds for each in self.listed(*kind))

    def _work(self):
        while not self._is_over.wait(0.1):
            try:
                self._round()
            except Exception:
                self.violations.append(traceback.format_exc())

    def _round(self):
        owned = [
            (self._path(group, resource), each["metadata"])
            for group, resources in _OWNED.items()
            for resource in resources
            for each in self.listed(group, resource)
        ]
        jobs = {job["metadata"]["name"]: job for job in self.listed("apis/batch/v1", "jobs")}
        for name in self.pods.keys() - jobs.keys():
            for process in (self.pods.pop(name) or {}).values():
                end(process)
        owners = {job["metadata"]["uid"] for job in jobs.values()}
        for path, metadata in owned:
            if any(owner["uid"] not in owners for owner in metadata.get("ownerReferences", [])):
                self.cluster.http.delete(f"{path}/{metadata['name']}")
        for name, job in jobs.items():
            if name not in self.pods:
                self._admit(job)
            if self.pods[name] is None:
                self.pods[name] = None if self.is_full else self._start(name)
            elif not job["status"].get("conditions"):
                self._report(job)

    def _admit(self, job):
        name, template = job["metadata"]["name"], job["spec"]["template"]
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name}
        metadata = {
            **template["metadata"],
            "name": name,
            "namespace": NAMESPACE,
            "ownerReferences": [owner | {"uid": job["metadata"]["uid"]}],
        }
        self.pods[name] = None
        self.cluster.apply({**template, "apiVersion": "v1", "kind": "Pod", "metadata": metadata})

    def _start(self, name):
        """As a kubelet does, it starts nothing until every Secret can be mounted."""
        pod = self.cluster.http.get(self._path("api/v1", f"pods/{name}")).json()["spec"]
        for volume in pod["volumes"]:
            assert volume.keys() <= {"name", "emptyDir", "secret"}, volume
            (folder := self.folder / name / volume["name"]).mkdir(parents=True, exist_ok=True)
            if "secret" in volume:
                path = self._path("api/v1", f"secrets/{volume['secret']['secretName']}")
                if not (reply := self.cluster.http.get(path)).is_success:
                    return None
                for key, value in reply.json()["data"].items():
                    (folder / key).write_bytes(base64.b64decode(value))
        for container in pod["initContainers"]:
            assert self._run(name, pod, container).wait() == 0
        return {each["name"]: self._run(name, pod, each) for each in pod["containers"]}

    def _run(self, name, pod, container):
        assert container["image"] == IMAGE
        in_memory = [v["name"] for v in pod["volumes"] if v.get("emptyDir", {}).get("medium")]
        mounts = []
        for mount in container["volumeMounts"]:
            source = self.folder / name / mount["name"] / mount.get("subPath", "")
            assert source.exists(), f"A kubelet would make {source} as root's, and git refuse it."
            kind = Mount if mount.get("readOnly") else Writable
            kind = Hidden if mount["name"] in in_memory else kind
            mounts.append(kind(source, Path(mount["mountPath"])))
        return self.runtime.start(
            f"{name}-{container['name']}",
            [*container["command"], *container.get("args", [])],
            user=pod["securityContext"]["runAsUser"],
            group=pod["securityContext"]["runAsGroup"],
            mounts=mounts,
            has_network=True,
            variables={each["name"]: each["value"] for each in container.get("env", [])},
        )

    def _report(self, job):
        name = job["metadata"]["name"]
        codes = [process.poll() for process in self.pods[name].values()]
        if None in codes:
            return
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        kinds = ["FailureTarget", "Failed"] if any(codes) else ["SuccessCriteriaMet", "Complete"]
        conditions = [{"type": kind, "status": "True"} for kind in kinds]
        status = {"startTime": now, "conditions": conditions}
        reply = self.cluster.http.patch(
            self._path("apis/batch/v1", f"jobs/{name}/status"),
            json={"status": status | ({} if any(codes) else {"completionTime": now})},
            headers={"Content-Type": "application/merge-patch+json"},
        )
        assert reply.is_success or reply.status_code == 404, reply.text
