"""A session's surroundings in a container pool: the runner in one container, commands in others.

All come from one image, and have each folder at the same path. Which folders a container has at
all is the pool's doing.
"""

import os
from collections.abc import Mapping, Sequence

from apps.runner.bubblewrap import Mount
from apps.runner.layout import Host
from apps.runner.process import Command
from apps.runner.protocol import Job
from apps.runner.sandbox import SYSTEM_PATH, InPlace
from apps.runner.wall.link import Link


class Containers(InPlace):
    can_freeze_files = False

    def __init__(self, job: Job, host: Host) -> None:
        super().__init__(job, host)
        root = self.layout.root
        self._agent = Link(root / "agent.sock", meeting_folder=self.inbox)
        self._git = Link(root / "delivery.sock", meeting_folder=self.delivery)

    def second_command(self, argv: Sequence[str], *, with_services: bool) -> Command:
        """It has the agent's loopback, where the services are already running."""
        return super().second_command(argv, with_services=False)

    def borrow_dependencies(self) -> None:
        """The user's checkout is on another machine."""

    def end_strays(self) -> None:
        self._agent.settle()

    def _toolchain_variables(self) -> Mapping[str, str]:
        """The image is the toolchain."""
        return {"PATH": os.environ.get("PATH", SYSTEM_PATH)}

    def _walls(self, more: Sequence[Mount]) -> list[str]:
        """The image holds the harness programs where `more` would put them."""
        return self._client_of(self._agent)

    def _delivery_walls(self) -> list[str]:
        self._agent.settle()
        return self._client_of(self._git)

    def _client_of(self, link: Link) -> list[str]:
        return [*self.script("wall/client.py"), str(link.address)]
