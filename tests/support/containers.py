"""What stands for a container runtime: bubblewrap, with this machine's system as the image.

It gives a container its user, mounts, process namespace and network. It enforces no limit.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import apps
from apps.runner import git
from apps.runner.bubblewrap import Mount, _system
from apps.runner.sandbox import _our_python
from rensei.stack.programs import path_of

IMAGE = "registry.test/rensei:1"
IMAGE_FOLDERS = [
    *(f"/session/area{each}" for each in ("", "/tree", "/home", "/in", "/out", "/delivery")),
    *("/session/mirrors", "/session/shared"),
]
"""Those that the Dockerfile gives to the image's user."""
_PATH = f"{Path(sys.executable).parent}:{git.ISOLATED['PATH']}"
_HOSTS = "127.0.0.1 localhost host.docker.internal\n"


class Runtime:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.also_in_the_image = []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "hosts").write_text(_HOSTS)
        self._parent = ThreadPoolExecutor(1)  # A container dies with the thread that started it.

    def start(self, name, argv, *, user, group, mounts, has_network, variables=None):
        """The root is read-only. With a network, it has this machine's loopback."""
        ours = [*_our_python(), Path(apps.__file__).parent]
        image = [*(Mount(path, path) for path in ours), *self.also_in_the_image]
        image.append(Mount(self.folder / "hosts", Path("/etc/hosts")))
        line = [path_of("bwrap"), "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        line += ["--uid", str(user), "--gid", str(group), *["--share-net"] * has_network]
        line += ["--as-pid-1", "--die-with-parent", "--new-session", "--chdir", "/"]
        line += [*_system(), "--proc", "/proc", "--dev", "/dev"]
        for mount in sorted([*image, *mounts], key=lambda mount: len(mount.target.parts)):
            line += mount.arguments()
        with (self.folder / f"{name}.log").open("ab") as log:
            process = self._parent.submit(
                subprocess.Popen,
                [*line, "--remount-ro", "/", "--", *argv],
                env={"PATH": _PATH, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            ).result()
        self.started.append(process)
        return process

    @property
    def running(self):
        return [process for process in self.started if process.poll() is None]

    def close(self):
        for process in self.started:
            end(process)
        self._parent.shutdown()
        for log in filter(os.path.getsize, self.folder.glob("*.log")):
            print(log.name, log.read_text())  # pytest shows it for a test that failed.


def first_process_of(container):
    """As a list, which is empty unless the container runs."""
    is_running = container is not None and container.poll() is None
    return psutil.Process(container.pid).children() if is_running else []


def end(process):
    process.kill()
    process.wait()
