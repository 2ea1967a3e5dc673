"""The set-up step: run the environment's command, or put back what it made last time."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Final

from apps.runner.door import Door
from apps.runner.protocol import Report
from apps.runner.setup_cache import NotKept, SetupCache
from apps.runner.stage import Stage
from apps.runner.worktree import Undeliverable, WorkTree

_NPM = "npm_config_"


def write_npm_scopes(home: Path, variables: Mapping[str, str]) -> None:
    """A shell drops a variable named `npm_config_@scope:registry`, so those go in a file too."""
    scopes = [name for name in variables if name.startswith(f"{_NPM}@")]
    if lines := [f"{name.removeprefix(_NPM)}={variables[name]}\n" for name in scopes]:
        (home / ".npmrc").write_text("".join(lines))


def set_up(stage: Stage, tree: WorkTree) -> Report | None:
    """Returns the session's report if it cannot go on."""
    if not stage.job.setup_command:
        return None
    cache = SetupCache(stage.job, stage.host)
    if made_at := cache.restore():
        stage.spool.add("output", f"Set-up is taken from the cache, as made at {made_at[:8]}.\n")
    elif failure := _run(stage, cache):
        return failure
    try:
        tree.disown_setup()
    except Undeliverable as error:
        return Report("setup_failed", note=str(error))
    return None


def _run(stage: Stage, cache: SetupCache) -> Report | None:
    stage.door.setting_up = True
    with stage.warden.watching():
        report = stage.run(stage.sandbox.setup_command())
    stage.door.setting_up = False
    if stage.warden.breach:
        ending: Final = "setup_failed" if stage.job.setup_must_pass else "over_limit"
        return Report(ending, note=stage.warden.breach, output=report.output)
    if report.ending in ("stopped", "crashed"):
        return report
    if report.exit_code != 0:
        failure = replace(report, ending="setup_failed", note=_likely_cause(stage.door))
        return failure if stage.job.setup_must_pass else None
    try:
        cache.keep()
    except (NotKept, OSError) as reason:
        stage.spool.add("output", f"Set-up is not cached: {reason}\n")
    return None


def _likely_cause(door: Door) -> str:
    refused = ", ".join(sorted(door.refused_hosts)[:5])
    by_policy = f"It was refused {refused}; allow a host with --registry." if refused else ""
    return f"{door.last_obstacle} {by_policy}".strip()
