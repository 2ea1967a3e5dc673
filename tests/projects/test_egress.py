"""The proxy is the only way out. Every server here is the test's own, on loopback."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.runner.egress import Target
from apps.runner.provisions import SignIn
from apps.runner.signin import sign_in_for
from tests.projects.places import said_in
from tests.projects.registry import PASSWORD, TOKEN, USERNAME, Registry
from tests.support.agents import ONLY_TEST, PYTHON, python

needs_npm = pytest.mark.skipif(not shutil.which("npm", path=os.defpath), reason="There is no npm.")


@pytest.fixture
def registry(tmp_path):
    with closing(Registry(tmp_path)) as server:
        yield server


def ask(*requests):
    """Make each request through the proxy, though it is for loopback, and print the replies."""
    return "no_proxy= " + python(
        "import urllib.request as u\n"
        f"for method, url in {requests!r}:\n"
        "  try: reply = u.urlopen(u.Request(url, None, {'X-Original-URL': '/'}, method=method))\n"
        "  except u.HTTPError as error: reply = error\n"
        "  print(reply.status, reply.headers['Set-Cookie'], reply.read().decode())"
    )


def replies_in(run):
    return run.session()["output"].splitlines()


def trusting(registry):
    return {"variables": {"SSL_CERT_FILE": str(registry.authority)}}


def test_cedar_rules_on_each_host_and_a_private_one_must_be_listed_too(team, place, serve):
    listed, private, forbidden, by_policy, _unknown = servers = [serve() for _ in range(5)]
    address = {server: server.url.removeprefix("http://") for server in servers}
    place.declare(
        hosts=[address[each] for each in (listed, private, forbidden)],
        private_addresses=[address[each] for each in servers if each is not private],
    )
    rule = '{} (principal, action == Action::"net.connect", resource == Host::"{}");'
    rules = [rule.format("forbid", address[forbidden]), rule.format("permit", address[by_policy])]
    team.post("policies", text="\n".join(rules))

    run = place.run(test_command=ask(*[("GET", each.url) for each in servers]), workflow=ONLY_TEST)

    assert [reply[:3] for reply in replies_in(run)] == ["200", "403", "403", "200", "403"]
    assert [len(server.requests) for server in servers] == [1, 0, 0, 1, 0]
    assert "An operator can list it" in replies_in(run)[1]


def test_a_registry_on_a_private_address_fails_set_up_with_the_remedy(place, registry):
    place.declare(registries=[{"url": registry.url}])

    run = place.run(setup_command=ask(("GET", registry.url)), workflow=ONLY_TEST)

    assert run.session()["state"] == "setup_failed"
    assert f"{registry.address} leads to a private address" in run.reason
    assert registry.requests == []


@needs_npm
def test_a_repositorys_npmrc_opens_neither_a_private_address_nor_a_file(
    team, repo, serve, tmp_path
):
    own, named = serve(), serve()
    (tmp_path / "id_ed25519").write_text("private")
    repo.commit({".npmrc": f"@acme:registry={named.url}/\ncafile={tmp_path}/id_ed25519\n"})
    setup = f"test ! -e {tmp_path}/id_ed25519 && {ask(('GET', own.url), ('GET', named.url))} # npm"
    flags = ["--repo", repo, "--setup", setup, "--test", "true", "--workflow", "-", "--json"]

    run = team.cli("run", "Fix it", *flags, env={"npm_config_registry": own.url}, stdin=ONLY_TEST)

    assert run.json()["status"] == "succeeded", run.stdout
    assert (len(own.requests), len(named.requests)) == (1, 0)
    assert len(team.chain("ruling.allowed")) == 2


@needs_npm
def test_pip_uv_and_npm_install_from_a_registry_whose_tokens_stay_out(team, place, registry):
    team.post("secrets", name="pip", value=PASSWORD)
    team.post("secrets", name="npm", value=f"{TOKEN}\n")
    place.repo.commit({"package.json": '{"dependencies": {"@acme/greeting": "1.0.0"}}'})
    place.declare(
        registries=[
            {"url": f"{registry.url}/python/", "username": USERNAME, "secret": "pip"},
            {"url": f"{registry.url}/npm/", "secret": "npm"},
        ],
        variables={
            "PIP_INDEX_URL": f"{registry.url}/python/simple/",
            "UV_DEFAULT_INDEX": f"{registry.url}/python/simple/",
            "npm_config_@acme:registry": f"{registry.url}/npm/",
        },
        private_addresses=[registry.address],
        toolchain=trusting(registry),
    )
    pip = f"{PYTHON} -m pip install -q --disable-pip-version-check --target lib greeting"
    npm = "npm install --no-audit --no-update-notifier"
    uv = f"{Path(sys.executable).with_name('uv')} pip install -p {PYTHON} --target uv-lib greeting"
    use = python("from lib import greeting; print(greeting.WORD)") + "; node node_modules/@acme/*"
    everything = "grep -rahs '' . ~ /run/rensei/in /proc/[0-9]*/environ"
    wanted = "token-[0]|word@[0]|PRIVATE KE[Y]|PIP_INDEX_UR[L]"  # The last shows that it looks.
    search = f"{everything} | grep -aoE '{wanted}' | sort -u"

    run = place.run(
        setup_command=f"{pip} && {uv} && {npm} && {search} > ~/seen",
        test_command=f"{use}; cat ~/seen",
        workflow=ONLY_TEST,
    )

    assert run.status == "succeeded", said_in(run)
    assert replies_in(run) == ["hello from pip", "hello from npm", "PIP_INDEX_URL"]
    assert [path for _, path, authorization in registry.requests if not authorization] == []


def test_only_reads_beneath_the_url_are_signed_and_no_reply_gives_the_token_away(
    team, place, registry, serve
):
    plain = serve()
    team.post("secrets", name="npm", value=TOKEN)
    urls = [f"{registry.url}/npm/", f"{registry.url}/python/", plain.url]
    place.declare(
        registries=[{"url": url, "secret": "npm"} for url in urls],
        hosts=urls,
        private_addresses=["127.0.0.0/8"],
        toolchain=trusting(registry),
    )
    paths = ["/npm/@acme%2fgreeting", "/python/simple/", "/admin", "/npm/../admin"]
    requests = [("GET", registry.url + path) for path in paths]
    requests += [("PUT", f"{registry.url}/npm/mine"), ("GET", plain.url)]

    run = place.run(test_command=ask(*requests), workflow=ONLY_TEST)

    read, wrong_secret, *unsigned, _ = replies_in(run)
    assert read.startswith("200 None ")
    assert wrong_secret.endswith("/python/ answered 401. Check that registry's secret.\"}")
    assert unsigned == ["401 None I do not know None."] * 3
    assert plain.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert "x-original-url" not in plain.requests[0].headers


def test_a_token_never_goes_to_a_server_whose_certificate_is_not_trusted(team, place, registry):
    team.post("secrets", name="npm", value=TOKEN)
    place.declare(
        registries=[{"url": registry.url, "secret": "npm"}],
        hosts=[registry.address],
        private_addresses=[registry.address],
    )

    run = place.run(test_command=ask(("GET", f"{registry.url}/npm/")), workflow=ONLY_TEST)

    assert "CERTIFICATE_VERIFY_FAILED" in replies_in(run)[0]
    assert registry.requests == []


_PARTS = st.sampled_from(["npm", "npmx", "a", "..", "%2e%2e", "..;", ".", "", "%2f", "\\", "?"])


@given(st.lists(_PARTS, max_size=5), st.sampled_from([443, 8443]), st.booleans())
def test_no_spelling_of_a_request_carries_a_token_beyond_its_url(parts, port, secure):
    target = Target("packages.test", port, "/npm/" + "/".join(parts))
    sign_ins = [SignIn("https://packages.test/npm", "Bearer t")]

    if sign_in_for(sign_ins, "GET", target, secure=secure):
        as_read = unquote(target.path.partition("?")[0]).replace("\\", "/").replace(";", "")
        assert (port, secure) == (443, True)
        assert Path(os.path.normpath(as_read)).is_relative_to("/npm")
    else:
        assert not secure or port != 443 or ".." in unquote(target.path)
