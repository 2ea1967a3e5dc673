"""What a runner's commands take of the host, as /proc and the file system tell it.

A process or a file may go at any moment, and then counts for nothing.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_RESIDENT = re.compile(rb"^(RssAnon|VmSwap|RssShmem):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(Pss_Anon|SwapPss|Pss_Shmem):\s+(\d+)", re.MULTILINE)
_TMPFS = re.compile(rb"^\d+ \d+ (\d+):(\d+) \S+ (\S+) .* - tmpfs ", re.MULTILINE)
_ESCAPED = re.compile(rb"\\([0-7]{3})")
_BLOCK = 512


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def descendants() -> Iterator[tuple[int, int]]:
    """The id of each process beneath this one, parents first, and how many threads it has."""
    own = os.getpid()
    pending, seen = [own], {own}
    while pending:
        pid = pending.pop()
        threads = _listed(f"/proc/{pid}/task")
        for thread in threads:
            children = set(map(int, _read(f"/proc/{pid}/task/{thread}/children").split())) - seen
            seen |= children
            pending += children
        if threads and pid != own:
            yield pid, len(threads)


def memory_of(pids: Collection[int], *, exactly: bool) -> int:
    """In bytes, without what the kernel can read again from a file.

    The quick count takes a page once for each process that shares it, and so is never too low.
    """
    private = mapped = 0
    for pid in pids:
        figures = _PROPORTIONAL.findall(_read(f"/proc/{pid}/smaps_rollup")) if exactly else []
        if b"Pss_Anon" not in dict(figures):  # An old kernel has none, and a process can hide it.
            figures = _RESIDENT.findall(_read(f"/proc/{pid}/status"))
        for name, kilobytes in figures:
            if name.endswith(b"Shmem"):
                mapped += int(kilobytes) * 1024
            else:
                private += int(kilobytes) * 1024
    return private + max(mapped, _in_tmpfs(pids))  # What is mapped may be those very files.


def _tmpfs_mounts(pid: int) -> Iterator[tuple[int, bytes]]:
    for major, minor, place in _TMPFS.findall(_read(f"/proc/{pid}/mountinfo")):
        unescaped = _ESCAPED.sub(lambda digits: bytes([int(digits[1], 8)]), place)
        yield os.makedev(int(major), int(minor)), b"/proc/%d/root%s" % (pid, unescaped)


@cache
def _hosts_tmpfs() -> frozenset[int]:
    return frozenset(device for device, _ in _tmpfs_mounts(os.getpid()))


def _one_in_each_sandbox(pids: Iterable[int]) -> Iterable[int]:
    by_namespace = {}
    for pid in (*pids, os.getpid()):
        with suppress(OSError):
            by_namespace[os.readlink(f"/proc/{pid}/ns/mnt")] = pid
    return set(by_namespace.values()) - {os.getpid()}


def _in_tmpfs(pids: Iterable[int]) -> int:
    """A sandbox's `/`, `/tmp` and `/dev` are in memory, and no process is charged for them."""
    used = {}
    for pid in _one_in_each_sandbox(pids):
        for device, path in _tmpfs_mounts(pid):
            with suppress(OSError):  # Another mount may lie over it.
                if device not in _hosts_tmpfs() and os.stat(path).st_dev == device:
                    used[device] = used_on(path)
    return sum(used.values())


def used_on(path: Path | bytes) -> int:
    """The bytes in use on the whole file system that holds this."""
    system = os.statvfs(path)
    return (system.f_blocks - system.f_bfree) * system.f_frsize


def size_of(folder: Path, *, but: Collection[str] = ()) -> int:
    """The bytes on disk beneath it. It follows no link, and hard links share their file's size."""
    size, pending = 0, [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    is_folder = entry.is_dir(follow_symlinks=False)
                    size += status.st_blocks * _BLOCK // (1 if is_folder else status.st_nlink or 1)
                    if is_folder and entry.path not in but:
                        pending.append(entry.path)
    return size
