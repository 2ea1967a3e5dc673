"""The first program in a sandbox: `inside.py DOOR_FOLDER TREE PORT COMMAND...`.

Programs cannot be told to use a unix socket, so this relays a loopback port to the door, tells
the command where that is, and exits as the command does. It runs as a lone file, under `-S`.
"""

import errno
import fcntl
import os
import signal
import socket
import struct
import sys
import termios
import threading

DOOR = "door.sock"
WRAPPED = "RENSEI_WRAPPED_"
"""Goes before the name of a variable that only the command may act on, such as `LD_PRELOAD`."""
_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER = 22, 2
_IOCTL = [16, 29, 54, 0x40000202]
"""Its number on x86-64, on Arm, in 32-bit code and in x32."""


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(65536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass  # One side hung up, and the other is about to be closed.


def splice(client: socket.socket, server: socket.socket) -> None:
    """Pass bytes both ways until the server has finished."""
    threading.Thread(target=_copy, args=(client, server), daemon=True).start()
    _copy(server, client)


def _relay(client: socket.socket) -> None:
    with client, socket.socket(socket.AF_UNIX) as door:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if door.connect_ex(DOOR) == 0:
            splice(client, door)


def _accept(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=_relay, args=(listener.accept()[0],), daemon=True).start()


def _unwrapped_variables() -> dict[str, str]:
    wrapped_last = sorted(os.environ, key=lambda name: name.startswith(WRAPPED))
    return {name.removeprefix(WRAPPED): os.environ[name] for name in wrapped_last}


def _forbid_forged_keys() -> None:
    """With TIOCSTI, an agent's command could type as the person. A seccomp filter refuses it.

    With no sandbox the kernel may decline the filter, and then there is no wall to keep up.
    """
    import ctypes

    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    call_number, second_argument = 0, 24
    allow, refuse = 0x7FFF0000, 0x50000 | errno.EPERM
    steps = [
        (load, 0, 0, second_argument),
        (jump_if_equal, 0, len(_IOCTL) + 1, termios.TIOCSTI),
        (load, 0, 0, call_number),
        *((jump_if_equal, len(_IOCTL) - place, 0, call) for place, call in enumerate(_IOCTL)),
        (answer, 0, 0, allow),
        (answer, 0, 0, refuse),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    ctypes.CDLL(None).prctl(_PR_SET_SECCOMP, ctypes.c_ulong(_SECCOMP_MODE_FILTER), program)


def _take_the_terminal() -> list[signal.Signals]:
    """So that Ctrl-C and a new size reach the command. Returns the signals now ignored here."""
    if os.getsid(0) != os.getpid():
        os.setsid()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    if sys.platform == "linux":
        _forbid_forged_keys()
    for number in (from_keys := [signal.SIGINT, signal.SIGQUIT]):
        signal.signal(number, signal.SIG_IGN)
    return from_keys


def _offer_ourselves_first() -> None:
    """If the host runs out of memory between two looks, its database is not the one to go."""
    try:
        with open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
    except OSError:
        pass  # Only Linux has one.


def main(door_folder: str, tree: str, port: str, *command: str) -> int:
    listener = socket.create_server(("127.0.0.1", int(port)), backlog=128)
    url = f"http://127.0.0.1:{port}"
    variables = {
        **_unwrapped_variables(),
        "PWD": tree,
        "RENSEI_MCP_URL": f"{url}/mcp",
        "RENSEI_MODEL_URL": f"{url}/model",
        "RENSEI_RULING_URL": f"{url}/rulings",
    }

    _offer_ourselves_first()
    os.chdir(tree)
    ignored_here = [signal.SIGPIPE, signal.SIGXFSZ, *(_take_the_terminal() if os.isatty(0) else [])]
    child = os.posix_spawn(command[0], command, variables, setsigdef=ignored_here)
    os.chdir(door_folder)  # A socket's path has a short limit, which a relative one stays under.
    threading.Thread(target=_accept, args=(listener,), daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
