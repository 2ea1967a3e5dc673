"""Whether this host can run a sandbox, and if not, what to do about it. Needs no Django."""

import sys
from pathlib import Path

from apps.core.text import one_line
from apps.runner import bubblewrap

EXPOSURE = (
    "Agents and tests run as your user: they can read and change all of your files, Rensei's "
    "own keys among them, and reach the network."
)
_WAY_AROUND = "--unsandboxed runs without one."
_APPARMOR_PROFILE = 'abi <abi/4.0>, profile rensei-bwrap "{bwrap}" flags=(unconfined) {{ userns, }}'


def _setting(name: str, root: Path) -> str:
    try:
        return (root / name).read_text().strip()
    except OSError:
        return ""


def sandbox_obstacle(bwrap: str, *, sysctl: Path = Path("/proc/sys")) -> str | None:
    if sys.platform != "linux":
        remedy = "Add a Docker pool (docs/containers.md), or use a Linux virtual machine."
        return f"This sandbox needs Linux. {remedy} {_WAY_AROUND}"
    if (failure := bubblewrap.probe(bwrap)) is None:
        return None
    if _setting("kernel/apparmor_restrict_unprivileged_userns", sysctl) == "1":
        remedy = (
            "AppArmor restricts user namespaces. Allow them for this one program: "
            f"echo '{_APPARMOR_PROFILE.format(bwrap=bwrap)}' | sudo tee "
            "/etc/apparmor.d/rensei-bwrap && sudo apparmor_parser -r /etc/apparmor.d/rensei-bwrap"
        )
    elif _setting("kernel/unprivileged_userns_clone", sysctl) == "0":
        remedy = "Allow user namespaces: sudo sysctl -w kernel.unprivileged_userns_clone=1"
    elif _setting("user/max_user_namespaces", sysctl) == "0":
        remedy = "Allow user namespaces: sudo sysctl -w user.max_user_namespaces=15000"
    else:
        remedy = "Run Rensei where user namespaces are allowed; most containers forbid them."
    return f"The sandbox cannot start ({one_line(failure)}). {_WAY_AROUND} {remedy}"
