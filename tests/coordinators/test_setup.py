import stat
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from apps.core.errors import Problem
from rensei.coordinators.codex_config import with_table
from rensei.coordinators.packs import Program, files_for
from tests.support.repos import Repo


def test_a_spawn_key_is_made_listed_and_revoked_beside_the_api_keys(team, tmp_path):
    flags = ["--expires", "2d", "--budget", "3", "--limit", "depth=1", "--limit", "hosts="]
    flags += ["--repo", Repo(tmp_path / "shop")]

    forgot = team.cli("keys", "create", "desk", *flags)
    key = team.cli("keys", "create", "desk", "--spawn", "--json", *flags).json()
    revoked = team.cli("keys", "revoke", "desk")
    api_key, spawn_key = team.cli("keys", "list").stdout.splitlines()

    assert "--spawn" in forgot.complaint
    assert key["key"].startswith("rensei_spawn_")
    assert (key["project"], key["depth"], key["hosts"]) == ("shop", 1, [])
    assert float(key["budget"]["limit_usd"]) == 3
    made, expires = (datetime.fromisoformat(key[name]) for name in ("created_at", "expires_at"))
    assert round((expires - made) / timedelta(hours=1)) == 48
    assert revoked.stdout == "Revoked desk.\n"
    assert "active  tests  (everything;" in api_key
    assert f"revoked desk  (spawns in shop as {key['handle']} until" in spawn_key


def test_setting_up_again_keeps_a_good_key_and_renews_a_lapsed_one(team, laptop):
    printed = laptop.setup("claude", "--print").json()["files"]
    assert (laptop.files(), team.all("spawn-keys")) == ({}, [])

    first = laptop.setup("claude", "--limit", "children=2").json()
    written = laptop.files()
    assert (laptop.setup("claude").json(), laptop.files()) == (first, written)

    assert {path: written[Path(path)].decode() for path in first["files"]} == printed
    [holder] = [path for path, content in written.items() if b"rensei_spawn_" in content]
    assert (str(holder), stat.S_IMODE(holder.stat().st_mode)) == (first["key_file"], 0o600)

    team.post(f"spawn-keys/{team.all('spawn-keys')[0]['id']}/revoke")
    renewed = laptop.setup("claude").json()
    [key] = [key for key in team.all("spawn-keys") if not key["revoked_at"]]
    assert (key["handle"], key["children"]) == (renewed["handle"], 2)


def test_a_persons_own_files_are_kept(team, laptop):
    theirs = '\ufeff# Mine\r\nmodel = "é"  # the best\r\n[mcp_servers.docs]\r\ncommand = "docs"'
    (kept := laptop.home / "dotfiles.toml").write_bytes(theirs.encode())
    kept.chmod(0o640)
    (config := laptop.home / ".codex/config.toml").parent.mkdir()
    config.symlink_to(kept)
    (skill := laptop.home / ".claude/skills/rensei/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("My own notes.")

    assert "is not Rensei's" in laptop.setup("claude").complaint
    assert team.all("spawn-keys") == []
    laptop.setup("codex")

    text = kept.read_bytes().decode()
    assert (text.startswith(theirs), text.count("\n")) == (True, text.count("\r\n"))
    assert (config.is_symlink(), stat.S_IMODE(kept.stat().st_mode)) == (True, 0o640)
    assert tomllib.loads(text[1:])["mcp_servers"]["rensei"]["tool_timeout_sec"] > 600


def table_for(connection):
    return files_for(Program.CODEX, connection=Path(connection), subagent=False)[0].text


def test_renewing_the_codex_table_keeps_what_was_changed_in_and_after_it():
    def as_edited(table):
        return f'{table.replace("approve", "prompt")}\n[projects."/a"]\ncommand = "x"\n'.encode()

    old, new = table_for("/old/codex.json"), table_for('/new "]/codex.json')

    assert with_table(Path("config.toml"), as_edited(old), new) == as_edited(new)


@pytest.mark.parametrize(
    ("theirs", "complaint"),
    [
        (b"model = ", "line 1|end of document"),
        ('model = "m"'.encode("utf-16"), "UTF-8"),
        (b'[mcp_servers.rensei]\nurl = "http://theirs"', "another MCP server"),
        (b'mcp_servers = {docs = {command = "docs"}}', "as a table"),
    ],
)
def test_a_codex_config_that_cannot_take_the_table_is_refused(theirs, complaint):
    with pytest.raises(Problem, match=complaint):
        with_table(Path("config.toml"), theirs, table_for("/codex.json"))
