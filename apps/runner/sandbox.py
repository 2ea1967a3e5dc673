"""What a session's commands can see: the work tree, the toolchain, and the door."""

import os
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import apps
from apps.runner import bubblewrap, git, inside, services, trust
from apps.runner.bubblewrap import Glimpsed, Hidden, Layered, Mount, Watched, Writable
from apps.runner.layout import Host, Layout
from apps.runner.process import Command
from apps.runner.protocol import Job
from apps.runner.provisions import POSTGRES

SESSION_VARIABLE = "RENSEI_SESSION"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
USERS_SHELL = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
"""For set-up and tests, which people try out in a shell that knows `source`."""
_OURS = Path("/run/rensei")
_NOTES = ".rensei-tools"
_LIBRARY = Path(apps.__file__).parent.parent
_PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
_OWN_LOOPBACK = dict.fromkeys(["NO_PROXY", "no_proxy"], "localhost,127.0.0.1,::1")


class Surroundings(ABC):
    """`layout` has the folders as the runner sees them, and the rest as its commands do."""

    tree: Path
    home: Path
    inbox: Path
    outbox: Path
    delivery: Path
    library: Path
    harnesses: Path
    notes: Path
    """Where the work-tree tools keep what the agent has read and written."""
    can_freeze_files = True
    """Whether a command's `mounts` can make one file of a writable folder read-only."""
    _is_second = False

    def __init__(self, job: Job, host: Host) -> None:
        self._job = job
        self._host = host
        self.layout = Layout(Path(host.work_area))
        self._take_a_port()

    def _take_a_port(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.door_url = f"http://127.0.0.1:{self._port}"

    def command(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        *,
        mounts: Sequence[Mount] = (),
        with_services: bool = True,
    ) -> Command:
        """A command in the work tree, which starts once fresh services are ready for it."""
        provisions = self._job.provisions
        provided = provisions.variables | provisions.test_secrets | provisions.command_variables
        provided |= self._way_out()
        if provisions.services and with_services:
            plan = [str(self.inbox / services.PLAN), str(self._port)]
            argv = [*self.script("service_starter.py"), *plan, *argv]
            provided = services.variables_of(provisions.services) | provided
        return self._relayed(argv, variables, provided, mounts)

    def move_to(self, tree: Path) -> None:
        """From now on, commands work in another area's tree."""
        self.layout = replace(self.layout, shared_tree=tree)

    def setup_command(self) -> Command:
        """It has no services, so loopback too goes to the proxy: a registry may be the host's."""
        provided = self._job.provisions.variables | self._proxy()
        return self._relayed([USERS_SHELL, "-c", self._job.setup_command], {}, provided, ())

    def second_command(self, argv: Sequence[str], *, with_services: bool) -> Command:
        """One that runs while the agent's does. They cannot share a port, or write to one layer."""
        second = copy(self)
        second._is_second = True
        second._take_a_port()
        variables = {"RENSEI_FILES": str(self.inbox)}
        return second.command(argv, variables, with_services=with_services)

    def script(self, name: str) -> list[str]:
        return [sys.executable, "-I", "-S", str(self.library / "apps/runner" / name)]

    def _proxy(self) -> dict[str, str]:
        variables = dict.fromkeys(_PROXY_VARIABLES, self.door_url)
        if self._job.provisions.sign_ins:
            variables |= dict.fromkeys(trust.VARIABLES, str(self.inbox / trust.BUNDLE))
        return variables

    def _way_out(self) -> dict[str, str]:
        """The variables that tell agents and tests how to reach other hosts."""
        return self._proxy() | _OWN_LOOPBACK

    def _relayed(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        provided: Mapping[str, str],
        mounts: Sequence[Mount],
    ) -> Command:
        """With the user's toolchain, and a relay to the door."""
        relay = [*self.script("inside.py"), str(self.inbox), str(self.tree), str(self._port)]
        environment = {
            "PATH": SYSTEM_PATH,
            "LANG": "C.UTF-8",
            **self._toolchain_variables(),
            # bubblewrap starts on the host, where a tenant's variables must do nothing.
            **{inside.WRAPPED + name: provided[name] for name in provided.keys() - variables},
            **variables,
            "HOME": str(self.home),
            SESSION_VARIABLE: self._job.session_id,
        }
        return Command([*self._walls(mounts), *relay, *argv], environment)

    def git_command(self, argv: Sequence[str], variables: Mapping[str, str]) -> Command:
        """A command that sees the tree and the delivery folder, and nothing that was borrowed."""
        return Command([*self._delivery_walls(), *argv], variables)

    def _toolchain_variables(self) -> Mapping[str, str]:
        return self._job.toolchain.variables

    def _dependencies(self) -> Iterator[Path]:
        for path in map(Path, self._job.toolchain.dependencies):
            if path.exists() and path.is_relative_to(self._job.checkout.appears_at):
                yield path

    @abstractmethod
    def borrow_dependencies(self) -> None:
        """Make the checkout's ignored dependency folders appear in the tree."""

    @abstractmethod
    def end_strays(self) -> None:
        """End whatever the last command left running."""

    @abstractmethod
    def _walls(self, more: Sequence[Mount]) -> list[str]: ...

    @abstractmethod
    def _delivery_walls(self) -> list[str]: ...


class InPlace(Surroundings):
    """Commands find each folder at the path at which the runner does."""

    def __init__(self, job: Job, host: Host) -> None:
        super().__init__(job, host)
        self.tree = self.layout.tree
        self.home = self.layout.home
        self.notes = self.layout.home / _NOTES
        self.inbox = self.layout.inbox
        self.outbox = self.layout.outbox
        self.delivery = self.layout.delivery
        self.library = _LIBRARY
        self.harnesses = Path(host.harnesses)

    def move_to(self, tree: Path) -> None:
        super().move_to(tree)
        self.tree = tree


class NoSandbox(InPlace):
    """Commands run as the platform's own user, with nothing between them and the host."""

    def __init__(self, job: Job, host: Host) -> None:
        super().__init__(job, host)
        self.home = Path(job.toolchain.home or self.home)

    def _toolchain_variables(self) -> Mapping[str, str]:
        """The tree cannot stand at the checkout's path, so it must be found before the checkout."""
        variables = self._job.toolchain.variables
        first = [str(self.tree), str(self.tree / "src"), variables.get("PYTHONPATH")]
        return {**variables, "PYTHONPATH": os.pathsep.join(filter(None, first))}

    def borrow_dependencies(self) -> None:
        for dependency in self._dependencies():
            link = self.tree / dependency.relative_to(self._job.checkout.appears_at)
            if link.parent.is_dir() and not os.path.lexists(link):
                link.symlink_to(dependency)

    def end_strays(self) -> None:
        """With no process namespace to do it, find what this session started by its mark."""
        import psutil

        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get(SESSION_VARIABLE) == self._job.session_id:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def _way_out(self) -> dict[str, str]:
        return {}

    def _walls(self, more: Sequence[Mount]) -> list[str]:
        return []

    def _delivery_walls(self) -> list[str]:
        return []


class Sandbox(Surroundings):
    inbox = _OURS / "in"
    outbox = _OURS / "out"
    delivery = _OURS / "delivery"
    library = _OURS / "lib"
    harnesses = _OURS / "harnesses"

    def __init__(self, job: Job, host: Host) -> None:
        super().__init__(job, host)
        self.tree = Path(job.checkout.appears_at)
        self.home = Path(job.toolchain.home or "/home/agent")
        self.notes = self.home / _NOTES

    def borrow_dependencies(self) -> None:
        """They are mounted."""

    def end_strays(self) -> None:
        """They died with their process namespace."""

    def _walls(self, more: Sequence[Mount]) -> list[str]:
        mounts = [
            Writable(self.layout.home, self.home),
            *self._toolchain(),
            *(Hidden(path, path) for path in map(Path, self._host.hidden)),
            *self._repository(),
            *(self._layered(path) for path in self._dependencies()),
            Mount(self.layout.inbox, self.inbox),
            Writable(self.layout.outbox, self.outbox),
            Mount(_LIBRARY / "apps", self.library / "apps"),
            *more,
        ]
        if built_in := services.built_in(self._job.provisions.services):
            mounts.append(Mount(Path(self._host.programs), Path(self._host.programs)))
        as_nobody = POSTGRES in built_in and os.geteuid() == 0  # It does not run as root.
        return bubblewrap.command_line(self._host.bwrap, mounts, as_nobody=as_nobody)

    def _delivery_walls(self) -> list[str]:
        mounts = [*self._repository(), Writable(self.layout.delivery, self.delivery)]
        prefix = Path(git.EXECUTABLE).resolve().parent.parent
        if not prefix.is_relative_to("/usr") and prefix != Path("/"):
            mounts += [Mount(prefix / part, prefix / part) for part in ("bin", "lib", "libexec")]
        return bubblewrap.command_line(self._host.bwrap, mounts)

    def _repository(self) -> list[Mount]:
        objects = Path(self._job.checkout.mirror) / "objects"
        only_looks = self.layout.shared_tree and self._job.brief.work_type != "development"
        kind = Watched if only_looks else Writable
        return [kind(self.layout.tree, self.tree), Mount(objects, objects)]

    def _toolchain(self) -> Iterator[Mount]:
        borrowed = [Path(path) for path in self._job.toolchain.paths]
        for path in borrowed:
            # Set-up may install into the active virtualenv. The user's own stays as it is.
            yield self._layered(path) if self._job.setup_command else Mount(path, path)
        covered = [*borrowed, *self._dependencies(), Path("/usr")]
        for path in _our_python():
            if not any(path.is_relative_to(folder) for folder in covered):
                yield Mount(path, path)

    def _layered(self, path: Path) -> Mount:
        if not (path.is_dir() and self._can_layer):
            return Mount(path, path)
        kind = Glimpsed if self._is_second else Layered
        return kind(path, path, self.layout.layers / path.relative_to("/") / ".layer")

    @cached_property
    def _can_layer(self) -> bool:
        """Overlays need Linux 5.11, and a work area that is not itself on one."""
        trial = Layered(self.layout.inbox, self.inbox, self.layout.layers / ".trial")
        return bubblewrap.probe(self._host.bwrap, [trial]) is None


def _our_python() -> set[Path]:
    """The relay and the native agent run on the platform's interpreter, wherever its links lead."""
    prefixes = {Path(sys.prefix), Path(sys.base_prefix)}
    executable = Path(sys.executable)
    links = set()
    while executable.is_symlink():
        executable = Path(os.path.normpath(executable.parent / executable.readlink()))
        links.add(executable)
    prefixes |= {prefix.resolve() for prefix in prefixes}
    return prefixes | {link for link in links if not any(map(link.is_relative_to, prefixes))}
