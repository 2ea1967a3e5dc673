"""A real etcd and kube-apiserver on loopback, with tokens and RBAC. It has no controller or node.

with closing(Cluster(tmp_path)) as cluster:
    cluster.apply(*manifests("deploy/kubernetes/sessions.yaml"))
"""

import secrets
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from ruamel.yaml import YAML

from tests.support.programs import installed
from tests.support.waiting import eventually

_STRICTLY = {"fieldValidation": "Strict", "fieldManager": "tests"}


def manifests(*paths):
    return [each for path in paths for each in YAML(typ="safe").load_all(Path(path)) if each]


def _free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


class Cluster:
    """`http` is a client with the rights of the cluster's administrator."""

    def __init__(self, folder):
        self._programs = installed("kubernetes-1.34", ["kubernetes-server 1.34.*", "etcd"])
        self._folder, self._servers = folder, []
        self._resources_of = cache(self._discover)
        folder.mkdir(parents=True, exist_ok=True)
        port, *etcd_ports = _free_ports(3)
        self.url, token = f"https://127.0.0.1:{port}", secrets.token_hex()
        try:
            self._start_apiserver(port, token, self._start_etcd(*etcd_ports))
            self.certificate = eventually(self._own_certificate)
            self.http = self.client(token)
            eventually(self._is_ready)
        except BaseException:
            self.close()
            raise

    def _start(self, program, options):
        argv = [self._programs / program, *(f"--{name}={options[name]}" for name in options)]
        with (self._folder / f"{program}.log").open("wb") as log:
            self._servers.append(subprocess.Popen(argv, env={}, stdout=log, stderr=log))

    def _start_etcd(self, client_port, peer_port):
        url, peer = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
        options = {
            "data-dir": self._folder / "etcd",
            "listen-client-urls": url,
            "advertise-client-urls": url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", options)
        return url

    def _start_apiserver(self, port, token, etcd):
        tokens, key = self._folder / "tokens.csv", self._folder / "accounts.key"
        tokens.write_text(f"{token},admin,admin,system:masters\n")
        signer = ec.generate_private_key(ec.SECP256R1())
        key.write_bytes(
            signer.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        )
        options = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": self._folder,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "service-account-issuer": self.url,
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/24",
            "enable-priority-and-fairness": "false",
        }
        self._start("kube-apiserver", options)

    def _insist_on_servers(self):
        for server in self._servers:
            log = self._folder / f"{server.args[0].name}.log"
            assert server.poll() is None, log.read_text()[-2000:]

    def _own_certificate(self):
        self._insist_on_servers()
        if (self._folder / "apiserver.key").exists():  # It is written second.
            return (self._folder / "apiserver.crt").read_text()
        return None

    def _is_ready(self):
        self._insist_on_servers()
        with suppress(httpx.TransportError):
            paths = ["/readyz", "/api/v1/namespaces/default"]
            return all(self.http.get(path).is_success for path in paths)

    def client(self, token):
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cadata=self.certificate),
            trust_env=False,
            timeout=60,
        )

    def _discover(self, prefix):
        listed = self.http.get(prefix).raise_for_status().json()["resources"]
        return {each["kind"]: each for each in listed if "/" not in each["name"]}

    def create(self, manifest, *, dry_run=False):
        """The reply as it is. Unknown fields are refused, and warnings are in its headers."""
        version = manifest["apiVersion"]
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        resource = self._resources_of(path)[manifest["kind"]]
        if resource["namespaced"]:
            path += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
        options = _STRICTLY | ({"dryRun": "All"} if dry_run else {})
        return self.http.post(f"{path}/{resource['name']}", json=manifest, params=options)

    def apply(self, *manifests):
        """Each must be accepted with no warning, Pod Security's included."""
        for manifest in manifests:
            reply = self.create(manifest)
            assert reply.is_success, reply.text
            assert "warning" not in reply.headers, reply.headers["warning"]
            if manifest["kind"] == "Namespace":  # A controller would, and no Pod gets in without.
                account = {"name": "default", "namespace": manifest["metadata"]["name"]}
                self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        return self.http.post(path, json=request).raise_for_status().json()["status"]["token"]

    def close(self):
        if hasattr(self, "http"):
            self.http.close()
        for server in reversed(self._servers):
            server.kill()
            server.wait()
