"""`rensei environment`, and the presets that read the user's own client configuration."""

import os
import shutil
from base64 import b64encode

import pytest

from apps.orgs.models import Secret
from rensei.toolchain.logins import Login, npm_login
from tests.support.agents import ONLY_TEST


def values_of(team):
    with team.inside():
        return {secret.name: secret.reveal() for secret in Secret.objects.all()}


def test_a_new_repository_gets_its_environment_before_its_first_run(team, repo):
    flags = ["--repo", repo, "--file", "-", "--service", "redis", "--lock-file", "*.md"]
    flags += ["--test-secret", "PAYMENTS_KEY"]
    shell = {"PAYMENTS_KEY": "sk-0123456789"}

    shown = team.cli("environment", *flags, env=shell, stdin="variables: {MODE: ci}")
    again = team.cli("environment", "--repo", repo, "--file", "-", stdin=shown.stdout)
    run = team.run(
        repo, test_command="echo $MODE $PAYMENTS_KEY; redis-cli ping", workflow=ONLY_TEST
    )

    assert "lock_files:\n- '*.md'" in shown.stdout
    assert again.stdout == shown.stdout
    assert run.session()["output"] == "ci [redacted]\nPONG\n"


@pytest.mark.skipif(not shutil.which("npm", path=os.defpath), reason="There is no npm.")
def test_presets_store_each_clients_registries_with_their_tokens_as_secrets(team, repo, tmp_path):
    files = {
        "pip.conf": "[global]\nindex-url = https://me:pip%2Fpassword@pip.test/team/simple/\n",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://uv.test/simple"\n',
        "netrc": "machine uv.test login me password uv-password\ndefault login me password all\n",
        ".npmrc": "registry=https://open.test/\n@acme:registry=https://npm.test/team/\n"
        "//npm.test/:_authToken=${NPM_TOKEN}\n",
    }
    repo.write(files, folder=tmp_path / "home")
    shell = {name: "" for name in team.stack.environment if name.startswith(("PIP_", "UV_"))}
    shell |= {"HOME": f"{tmp_path}/home", "PIP_CONFIG_FILE": f"{tmp_path}/home/pip.conf"}
    shell |= {"NETRC": f"{tmp_path}/home/netrc", "NPM_TOKEN": "npm-token"}
    flags = ["--repo", repo, "--preset", "python", "--preset", "npm", "--json"]

    outcome = team.cli("environment", *flags, env=shell)

    secrets, stored = values_of(team), outcome.json()
    logins = {
        each["url"]: (each.get("username"), secrets.get(each.get("secret")))
        for each in stored["registries"]
        if ".test/" in each["url"]
    }
    assert logins == {
        "https://pip.test/team/": ("me", "pip/password"),
        "https://uv.test/": ("me", "uv-password"),
        "https://npm.test/team/": (None, "npm-token"),
        "https://open.test/": (None, None),
    }
    assert stored["variables"]["PIP_INDEX_URL"] == "https://pip.test/team/simple/"
    assert [value for value in secrets.values() if value in outcome.stdout + outcome.stderr] == []


def test_npms_older_ways_to_sign_in_are_read_and_the_longest_key_wins(tmp_path):
    pair, password = (b64encode(text).decode() for text in (b"me:one", b"two"))
    npmrc = tmp_path / "npmrc"
    npmrc.write_text(
        f'//a.test/:_auth="{pair}"\n//a.test/team:_password={password}\n//a.test/team:username=us'
    )

    assert npm_login("https://a.test/other/", npmrc) == Login("one", "me")
    assert npm_login("https://a.test/team/", npmrc) == Login("two", "us")
    assert npm_login("https://a.test:8443/", npmrc) is None


@pytest.mark.parametrize(
    ("flags", "stdin", "words"),
    [
        (["--preset", "cobol"], "", "The presets: python, npm"),
        (["--test-secret", "UNSET"], "", "Export it first"),
        (["--file", "-"], "toolchain: {}", "only these fields"),
        (["--file", "-"], "{", "not plain YAML"),
    ],
)
def test_a_wrong_call_changes_nothing(team, repo, flags, stdin, words):
    outcome = team.cli("environment", "--repo", repo, *flags, stdin=stdin)

    assert (outcome.returncode, words in outcome.complaint) == (2, True)
    assert team.all("projects") == []


def test_a_variable_is_kept_as_it_was_typed(team, repo):
    text = "variables: {PORT: 8080, DEBUG: true, VERSION: 1.10}"

    stored = team.cli("environment", "--repo", repo, "--file", "-", "--json", stdin=text).json()

    assert stored["variables"] == {"PORT": "8080", "DEBUG": "true", "VERSION": "1.10"}
