"""The runner's link to one container. When it breaks, as the runner ends, the container ends."""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from apps.runner.wall import MEETING_PLACE, MEETING_SECONDS

_SETTLING_SECONDS = 30


def _listening_at(path: Path) -> socket.socket:
    """The name appears only once a connection to it would succeed."""
    (draft := path.with_suffix(".draft")).unlink(missing_ok=True)
    listener = socket.create_server(str(draft), family=socket.AF_UNIX)
    draft.replace(path)
    return listener


class Link:
    def __init__(self, address: Path, *, meeting_folder: Path) -> None:
        """`address` is for clients, and must be in a folder that the container has not mounted."""
        self.address = address
        self._server: socket.socket | None = None
        self._turn = threading.Lock()
        place = meeting_folder / MEETING_PLACE
        sockets = _listening_at(address), _listening_at(place)
        threading.Thread(target=self._meet, args=[*sockets, place], daemon=True).start()

    def _meet(self, for_clients: socket.socket, meeting: socket.socket, place: Path) -> None:
        """No command has run yet, so whoever comes is the server. If none does, clients fail."""
        with for_clients, meeting, suppress(OSError):
            meeting.settimeout(MEETING_SECONDS)
            server = meeting.accept()[0]
            place.unlink()
            server.settimeout(_SETTLING_SECONDS)
            self._server = server
            socket.send_fds(server, [b" "], [for_clients.fileno()])

    def settle(self) -> None:
        """Wait until nothing is left of the commands whose clients have ended."""
        if self._server:
            with self._turn, suppress(OSError):
                self._server.sendall(b"?")
                self._server.recv(1)
