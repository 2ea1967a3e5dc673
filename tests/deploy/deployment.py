"""The manifests' containers as plain processes, with their own commands and variables."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx
import psycopg
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from apps.core.filelocks import is_held
from rensei.stack import programs
from tests.support.programs import installed
from tests.support.stack import RENSEI, Stack
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/deployment.md").read_text()

NEXT_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("agent_sessions", "{last}")]
    operations = [migrations.RunSQL("ALTER TABLE agent_sessions_session ADD next_release int")]
"""


def tool(name):
    return installed("deploying", ["kustomize 5.*", "docker-compose"]) / name


@cache
def rendered():
    text = subprocess.check_output([tool("kustomize"), "build", ROOT / "deploy/kubernetes"])
    return list(YAML(typ="safe").load_all(text))


def of_kind(kind):
    return [each for each in rendered() if each["kind"] == kind]


def containers():
    """By the role that each runs."""
    pods = [each["spec"]["template"]["spec"] for each in of_kind("Deployment")]
    found = [each for pod in pods for each in (*pod.get("initContainers", []), *pod["containers"])]
    return {each["args"][2]: each for each in found}


class Service:
    """Passes each new connection to whichever web process is `ready`, as a cluster would."""

    def __init__(self):
        # Rensei takes only 127.0.0.1 for loopback, so this is an address inside a network to it.
        self._listener = socket.create_server(("127.0.0.2", 0))
        self.url, self.ready = f"http://127.0.0.2:{self._listener.getsockname()[1]}", None
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError):
            if self.ready:
                with socket.create_connection(("127.0.0.1", self.ready.port)) as server:
                    threading.Thread(target=self._copy, args=[client, server], daemon=True).start()
                    self._copy(server, client)

    def _copy(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class Pod:
    def __init__(self, container, environment, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._container, (program, *arguments) = container, container["args"]
        self._log = folder / f"{arguments[1]}-{self.port}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [Path(RENSEI).with_name(program), *arguments],
                env=environment | {"RENSEI_LISTEN": f"127.0.0.1:{self.port}"},
                cwd="/",
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def get(self, path, **headers):
        """As the kubelet or Prometheus does: over plain HTTP, to the pod's own address."""
        url, headers = f"http://127.0.0.1:{self.port}{path}", {"Host": "10.1.2.3:8700", **headers}
        return httpx.get(url, headers=headers, trust_env=False, verify=False, timeout=60)

    def passes(self, probe):
        assert self.process.poll() is None, self.output
        with suppress(httpx.TransportError):
            return self.get(self._container[probe]["httpGet"]["path"]).status_code == 200

    def until_ready(self):
        eventually(lambda: self.passes("readinessProbe"))
        assert self.passes("startupProbe")
        assert self.passes("livenessProbe")
        return self


class Deployment(Stack):
    """Its database is made by `deploy/database.sql`, on the servers of another stack."""

    def __init__(self, folder, servers, **more):
        super().__init__(folder)
        self._folder, self.pods, self.service = folder, [], Service()
        self._machine, self._daemon = Stack(folder / "machine"), None
        (settings,) = (each["data"] for each in of_kind("ConfigMap"))
        secret = {name: secrets.token_hex() for name in re.findall(r"--from-literal=(\w+)", MANUAL)}
        here = {
            "DATABASE_URL": self._create_database(servers),
            "REDIS_URL": servers.state["settings"]["REDIS_URL"],
            "RENSEI_URL": self.service.url,
            "RENSEI_HOME": str(self.home),
            "RENSEI_DRAIN_SECONDS": "1",
        }
        assert set(here) <= {*settings, *secret}
        self.environment |= settings | secret | here | more

    def _create_database(self, servers):
        name, password = f"rensei_{secrets.token_hex(4)}", secrets.token_hex()
        sockets = servers.state["settings"]["RENSEI_SOCKETS"]
        superuser = json.loads((servers.home / "secrets.json").read_text())["superuser_password"]
        subprocess.run(
            [programs.path_of("psql"), "--quiet", "--host", sockets, "--username", "postgres"],
            input=(ROOT / "deploy/database.sql").read_text().replace("rensei", name),
            env={"PGPASSWORD": superuser, "DATABASE_PASSWORD": password},
            text=True,
            check=True,
        )
        return f"postgresql://{name}:{password}@{sockets.replace('/', '%2F')}/{name}"

    @property
    def url(self):
        return self.service.url

    def connect(self):
        return psycopg.connect(self.environment["DATABASE_URL"], autocommit=True)

    def start(self, role):
        self.pods.append(Pod(containers()[role], self.environment, self._folder))
        return self.pods[-1]

    def name_the_next_release(self):
        """Pods that start from now on have one more migration, which alters the sessions' table."""
        apps = shutil.copytree(ROOT / "apps", self._folder / "next/apps")
        last = max(apps.glob("sessions/migrations/0*.py"))
        last.with_name("9999_next.py").write_text(NEXT_MIGRATION.format(last=last.stem))
        self.environment["PYTHONPATH"] = str(apps.parent)

    def start_daemon(self, token, *options):
        """As on another machine: with a home of its own, and none of the roles' settings."""
        command = [RENSEI, "daemon", "--url", self.url, "--token", token, "--plain-http", *options]
        with (self._folder / "daemon.log").open("wb") as log:
            environment = self._machine.environment
            self._daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def runners(self):
        locks = filter(is_held, self._machine.home.glob("daemon/work/*/runner.lock"))
        return [int(lock.read_text()) for lock in locks]

    def metrics(self, pod):
        """Each sample's value, by its name and then its labels' values."""
        token = self.environment["RENSEI_METRICS_TOKEN"]
        text = pod.get("/metrics", Authorization=f"Bearer {token}").raise_for_status().text
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    def logs(self):
        return "".join(pod.output for pod in self.pods)

    def close(self):
        for process in filter(None, [self._daemon, *(pod.process for pod in self.pods)]):
            process.kill()
            process.wait()
        with suppress(ProcessLookupError):
            for runner in self.runners():
                os.kill(runner, signal.SIGKILL)
        self.service.close()
