"""A stand-in for a Docker engine. It holds each call to the published API, and runs containers."""

import io
import json
import re
import shutil
import socketserver
import ssl
import tarfile
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import Popen

from apps.runner.bubblewrap import Hidden, Mount, Writable
from tests.integrations.standins import Hosted, Refuse, Reply, _handler_for, route
from tests.pools import engine_spec
from tests.support.containers import IMAGE, IMAGE_FOLDERS, Runtime, end


def _refuse(status, message):
    raise Refuse(status, {"message": message})


@dataclass
class Container:
    config: dict
    process: Popen | None = None

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def mounts(self):
        return self.config["HostConfig"]["Mounts"]


class Engine(Hosted):
    """`address` is its unix socket, and `with_tls` adds a port. Its registry has one image."""

    def __init__(self, folder):
        super().__init__(folder)
        self.runtime = Runtime(folder)
        self.containers, self.images = {}, set()
        self.versions = {"ApiVersion": "1.47", "MinAPIVersion": "1.24"}
        self.volumes = folder / "volumes"
        self.volumes.mkdir()
        self._socket = Path(tempfile.mkdtemp(), "engine.sock")  # Its path must be short.
        self.address = f"unix://{self._socket}"
        self.come_back()

    def come_back(self):
        self._unix = socketserver.ThreadingUnixStreamServer(str(self._socket), _handler_for(self))
        threading.Thread(target=self._unix.serve_forever, args=[0.02], daemon=True).start()

    def go_away(self):
        """Its containers run on, as with Docker's `live-restore`."""
        self._unix.shutdown()
        self._unix.server_close()
        self._socket.unlink(missing_ok=True)

    def with_tls(self, own, client):
        """The address at which it admits only the holder of the certificate `client`."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client.path)
        tls.load_cert_chain(own.path)
        tls.verify_mode = ssl.CERT_REQUIRED
        self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        return f"https://localhost:{self._http.server_port}"

    def close(self):
        self.go_away()
        super().close()
        self.runtime.close()
        self._socket.parent.rmdir()

    def admit(self, call):
        self.violations += [
            f"{call.method} {call.path}: {fault}" for fault in engine_spec.faults_of_request(call)
        ]

    def _act(self, call):
        version, path = re.fullmatch(r"(?:/v([\d.]+))?(/.*)", call.path).groups()
        oldest, newest = self.versions["MinAPIVersion"], self.versions["ApiVersion"]
        if path != "/version" and not oldest <= (version or "") <= newest:
            return Reply({"message": f"client version {version} is not supported"}, 400)
        return super()._act(replace(call, path=path))

    def finish(self, call, reply):
        self.violations += engine_spec.faults_of_reply(call, reply)
        return reply

    def _container(self, name):
        return self.containers.get(name) or _refuse(404, f"No such container: {name}")

    @route("GET", "/version")
    def version(self, call):
        return {"Os": "linux", **self.versions}

    @route("GET", "/images/(.+)/json")
    def inspect_image(self, call, name):
        return Reply() if name in self.images else _refuse(404, f"No such image: {name}")

    @route("POST", "/images/create")
    def pull(self, call):
        """A pull that fails after it has begun says so in its stream, under a status of 200."""
        lines = [{"status": "Pulling"}]
        if call.query["fromImage"] == IMAGE:
            self.images.add(IMAGE)
        else:
            lines.append({"errorDetail": {"message": "no layer"}, "error": "no layer"})
        return Reply("".join(f"{json.dumps(line)}\r\n" for line in lines).encode())

    @route("POST", "/containers/create")
    def create(self, call):
        name, container = call.query["name"], Container(call.json)
        if container.config["Image"] not in self.images:
            _refuse(404, f"No such image: {container.config['Image']}")
        if name in self.containers:
            _refuse(409, f'Conflict. The container name "/{name}" is already in use.')
        for mount in container.mounts:
            assert mount["Type"] == "volume", "Nothing of the engine's host may be mounted."
            if not (volume := self.volumes / mount["Source"]).exists():
                # A new volume takes the owner of the image's folder, or else is root's.
                assert mount["Target"] in IMAGE_FOLDERS, mount["Target"]
                volume.mkdir()
        self.containers[name] = container
        return Reply({"Id": name, "Warnings": []}, 201)

    @route("PUT", "/containers/([^/]+)/archive")
    def extract(self, call, name):
        volumes = {each["Target"]: each["Source"] for each in self._container(name).mounts}
        if call.query["path"] not in volumes:
            _refuse(403, "container rootfs is marked read-only")
        with tarfile.open(fileobj=io.BytesIO(call.content)) as archive:
            archive.extractall(self.volumes / volumes[call.query["path"]], filter="data")
        return Reply()

    @route("POST", "/containers/([^/]+)/start")
    def start(self, call, name):
        if (container := self._container(name)).is_running:
            return Reply(status=304)
        config, host = container.config, container.config["HostConfig"]
        mounts = [Hidden(Path(), Path(target)) for target in host["Tmpfs"]]
        for mount in container.mounts:
            kind = Mount if mount.get("ReadOnly") else Writable
            mounts.append(kind(self.volumes / mount["Source"], Path(mount["Target"])))
        user, group = config["User"].split(":")
        container.process = self.runtime.start(
            name,
            [*config["Entrypoint"], *config.get("Cmd", [])],
            user=user,
            group=group,
            mounts=mounts,
            has_network=host["NetworkMode"] != "none",
            variables=dict(each.split("=", 1) for each in config.get("Env", [])),
        )
        return Reply(status=204)

    @route("GET", "/containers/([^/]+)/json")
    def inspect(self, call, name):
        return {"Id": name, "State": {"Running": self._container(name).is_running}}

    @route("POST", "/containers/([^/]+)/kill")
    def kill(self, call, name):
        if not (container := self._container(name)).is_running:
            _refuse(409, f"Container {name} is not running")
        end(container.process)
        return Reply(status=204)

    @route("DELETE", "/containers/([^/]+)")
    def delete(self, call, name):
        if (container := self._container(name)).is_running:
            if call.query.get("force") != "true":
                _refuse(409, "You cannot remove a running container.")
            end(container.process)
        del self.containers[name]
        return Reply(status=204)

    @route("DELETE", "/volumes/([^/]+)")
    def delete_volume(self, call, name):
        if not (self.volumes / name).exists():
            _refuse(404, f"get {name}: no such volume")
        if any(mount["Source"] == name for c in self.containers.values() for mount in c.mounts):
            _refuse(409, f"remove {name}: volume is in use")
        shutil.rmtree(self.volumes / name)
        return Reply(status=204)
