import json
import re
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import pytest
import segno
from django.http import HttpResponse
from django.middleware.security import SecurityMiddleware
from playwright.sync_api import expect, sync_playwright

from apps.console.proxies import public_address
from apps.console.sockets.terminal import ACCESS_LOST
from tests.support.agents import IMPLEMENT_OR_ESCALATE, verdict
from tests.support.browser import Browser
from tests.support.chromium import DEVICES, Tab, launch
from tests.support.gates import LEGAL, MONEY, side_by_side
from tests.support.repos import Repo
from tests.support.stack import Stack
from tests.support.team import Team
from tests.support.tls import Certificate, Proxy, PushService
from tests.support.waiting import eventually

# Chromium can subscribe only at Google's service, so that one call is answered here.
SUBSCRIBES_AT_THE_STAND_IN = """
PushManager.prototype.getSubscription = async () => localStorage.subscribed;
PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
  const { endpoint, ...keys } = await newMailbox(applicationServerKey);
  localStorage.subscribed = true;
  return { toJSON: () => ({ endpoint, keys }) };
};
"""
OPEN_A_TERMINAL = """(url) => new Promise((resolve, reject) => {
  const socket = new WebSocket(url);
  window.closedWith = new Promise((resolve) => { socket.onclose = ({ code }) => resolve(code); });
  socket.onmessage = ({ data }) => JSON.parse(data).type === "standing" && resolve();
  socket.onerror = reject;
})"""
TAP_THE_NOTIFICATION = """async () => {
  const [notification] = await registration.getNotifications();
  const opened = new Promise((resolve) => { clients.openWindow = resolve; });
  const tap = new NotificationEvent("notificationclick", { notification });
  dispatchEvent(Object.assign(tap, { waitUntil() {} }));
  return [notification.title, await opened];
}"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("tls") / "both.pem")


@pytest.fixture(scope="module")
def proxy(certificate):
    with closing(Proxy(certificate)) as started:
        yield started


@pytest.fixture(scope="module")
def pushes(certificate):
    with closing(PushService(certificate)) as started:
        yield started


@pytest.fixture(scope="module")
def owner(tmp_path_factory, certificate, proxy, pushes):
    """Of a stack behind the proxy."""
    settings = {
        "SSL_CERT_FILE": str(certificate.path),
        "RENSEI_PUSH_PRIVATE_ADDRESSES": f"localhost:{pushes.port}",
        "RENSEI_RECONCILE_SECONDS": "2",
    }
    with closing(Stack(tmp_path_factory.mktemp("public"), **settings)) as stack:
        up = stack.cli("up", "--detach", "--port", 0, "--public-url", f"{proxy.url}/", "--json")
        assert up.json()["public_url"] == proxy.url
        proxy.target = ("127.0.0.1", stack.state["port"])
        yield Team(stack, stack.owner_key)


@pytest.fixture(scope="module")
def chromium(certificate):
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield launch(playwright, f"--ignore-certificate-errors-spki-list={certificate.pin}")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("repo") / "app")


@pytest.fixture(scope="module")
def earlier_run(owner, repo):
    return escalate(owner, repo, "Before anyone listens")


def escalate(owner, repo, title):
    stuck = {"workflow": IMPLEMENT_OR_ESCALATE, "agent_command": verdict("blocked")}
    run = owner.run(repo, title=title, **stuck)
    hurry_the_outbox = "UPDATE core_outboxevent SET due_at = now() RETURNING id"
    eventually(lambda: not owner.stack.sql(hurry_the_outbox))
    return run


def push_key_in(browser):
    return re.search(r'data-push-key="(.+?)"', browser.get("/devices/").text)[1]


def subscribed(browser, pushes):
    mailbox = pushes.mailbox(push_key_in(browser))
    assert "On for this device" in browser.submit("/devices/subscribe", **mailbox.form).text
    return mailbox


def test_the_command_line_says_what_a_phone_needs(team, owner, proxy):
    assert "rensei up --public-url https://HOST" in team.cli("pair").complaint
    assert "A phone cannot reach" in team.browser().submit("/devices/").text
    assert "with no path" in owner.cli("up", "--public-url", f"{proxy.url}/rensei").complaint
    assert proxy.url in owner.cli("up", "--detach", "--public-url", "https://b.test").complaint

    *code, _, link = owner.cli("pair").stdout.splitlines()

    squares = [[int(each in dark) for each in line] for line in code for dark in (" ▄", " ▀")]
    expected = [list(row) for row in segno.make_qr(link).matrix_iter()]
    assert squares[: len(expected)] == expected
    owner.stack.sql("UPDATE orgs_signinlink SET expires_at = expires_at - interval '5 minutes'")
    late = Browser(owner.stack.url).submit("/sign-in/pasted/", link=link)
    assert "used or too old" in late.text


@pytest.mark.parametrize("rewrites_host", [False, True])
def test_a_phone_pairs_through_a_proxy_and_loopback_still_works(
    owner, proxy, chromium, earlier_run, rewrites_host
):
    proxy.host = urlsplit(owner.stack.url).netloc if rewrites_host else None
    link = owner.cli("pair", "--json").json()["url"]
    phone, app = (Tab(chromium, proxy.url, "iphone") for _ in range(2))
    with closing(phone.context), closing(app.context):
        phone.goto(link)
        phone.button("Show a code").click()
        second_link = phone.get_by_label("Pairing link").input_value()
        assert phone.url == f"{proxy.url}/devices/"

        app.goto(link)
        expect(app.get_by_role("alert")).to_contain_text("used or too old")
        app.get_by_label("Link").fill(second_link)
        app.button("Use the link").click()
        expect(app.get_by_role("heading", name="Devices")).to_be_visible()

        for each in (phone, app):
            assert {cookie["secure"] for cookie in each.context.cookies()} == {True}
            assert each.complaints == []

        terminal = f"/sessions/{earlier_run.session('implement')['id']}/terminal"
        phone.evaluate(OPEN_A_TERMINAL, proxy.url.replace("https", "wss") + terminal)
        other_tab = phone.context.new_page()
        other_tab.goto("/devices/")
        other_tab.get_by_role("button", name="Default").click()
        other_tab.get_by_role("button", name="Sign out").click()
        assert phone.evaluate("closedWith") == ACCESS_LOST
    laptop = owner.browser()
    assert laptop.get("/devices/").url.path == "/devices/"
    assert {cookie.secure for cookie in laptop.cookies.jar} == {False}


def test_the_public_address_insists_on_https_and_loopback_does_not(owner, proxy):
    def get(**headers):
        return httpx.get(f"{owner.stack.url}/sign-in/", headers=headers, trust_env=False)

    host = proxy.url.removeprefix("https://")
    plain, secure = (get(Host=host, **{"X-Forwarded-Proto": each}) for each in ("http", "https"))

    assert plain.status_code == 200  # With no trusted proxy, TLS may have ended further out.
    assert secure.headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert (get().status_code, "Strict-Transport-Security" in get().headers) == (200, False)


@pytest.mark.parametrize(("proxies", "location"), [(0, None), (1, "https://rensei.test/")])
def test_only_a_trusted_proxy_has_plain_http_redirected(settings, rf, proxies, location):
    settings.RENSEI_PUBLIC_URL, settings.ALLOWED_HOSTS = "https://rensei.test", ["rensei.test"]
    settings.RENSEI_TRUSTED_PROXIES, settings.SECURE_SSL_REDIRECT = proxies, True
    respond = public_address(SecurityMiddleware(lambda request: HttpResponse()))

    reply = respond(rf.get("/", headers={"Host": "rensei.test", "X-Forwarded-Proto": "http"}))

    assert reply.get("Location") == location


def test_the_account_menu_shows_a_code_at_every_size(owner, tab):
    for device in DEVICES:
        page = tab(owner, "/", device)
        page.button("Default").click()
        page.button("Pair a phone").click()
        expect(page.get_by_role("img", name="QR code")).to_be_visible()
        expect(page.button("Notify me on this device")).to_be_visible()
        page.inspect("devices")


def test_an_installed_app_is_told_of_a_sign_off_and_keeps_nothing_private(
    owner, proxy, pushes, chromium, repo
):
    phone = Tab(chromium, proxy.url, "iphone", permissions=["notifications"])
    with closing(phone.context):
        phone.expose_function("newMailbox", lambda key: pushes.mailbox(key).form)
        phone.add_init_script(SUBSCRIBES_AT_THE_STAND_IN)
        phone.goto(owner.post("pairings")["url"])
        phone.button("Notify me on this device").click()
        expect(phone.button("Turn off")).to_be_visible()
        phone.inspect("notified")
        devtools, registrations = phone.context.new_cdp_session(phone.page), []
        devtools.on(
            "ServiceWorker.workerRegistrationUpdated",
            lambda news: registrations.extend(news["registrations"]),
        )
        devtools.send("ServiceWorker.enable")
        manifest = devtools.send("Page.getAppManifest")
        assert (manifest["errors"], manifest["manifest"]["display"]) == ([], "kStandalone")
        for icon in manifest["manifest"]["icons"]:
            assert Browser(owner.stack.url).get(urlsplit(icon["url"]).path).content[1:4] == b"PNG"

        run = owner.run_until_signoff(repo, title="Fix <b>it</b> ✓")
        [message] = eventually(lambda: pushes.mailboxes[-1].messages)
        eventually(lambda: phone.title() and registrations)
        to = {"origin": proxy.url, "registrationId": registrations[0]["registrationId"]}
        devtools.send("ServiceWorker.deliverPushMessage", to | {"data": json.dumps(message)})
        [worker] = phone.context.service_workers
        eventually(lambda: worker.evaluate("registration.getNotifications().then((n) => n.length)"))
        title, path = worker.evaluate(TAP_THE_NOTIFICATION)
        assert (title, proxy.url + path) == ("Sign off: Fix <b>it</b> ✓", run.url)

        phone.goto(path)
        kept = phone.evaluate("caches.open('offline').then((c) => c.keys()).then((k) => k.length)")
        assert kept == 5
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(proxy, "is_down", True)
            phone.reload()
            expect(phone.get_by_role("heading")).to_have_text("Rensei is out of reach")
            phone.inspect("offline")
        phone.link("Try again").click()
        expect(phone.get_by_role("heading", level=1)).to_contain_text("Fix <b>it</b>")


def test_a_push_goes_once_to_those_who_may_decide_and_are_still_there(
    owner, pushes, repo, earlier_run
):
    stack = owner.stack

    def colleague(name, role):
        """The stack has a database of its own, so the person is made in its admin."""
        browser, password = owner.browser(), "a long enough password"
        passwords = {"password1": password, "password2": password, "usable_password": "true"}
        browser.submit("/admin/orgs/user/add/", username=name, **passwords)
        [(user,)] = stack.sql("SELECT id::text FROM orgs_user WHERE username = %s", [name])
        fields = {"org": owner.me["org"], "user": user, "role": "member", "is_active": "on"}
        browser.submit("/admin/orgs/member/add/", **fields)
        [member] = [each["id"] for each in owner.all("members") if each["username"] == name]
        owner.post("project-members", project=earlier_run.project, member=member, role=role)
        browser = Browser(stack.url)
        browser.submit("/sign-in/", username=name, password=password)
        return member, subscribed(browser, pushes)

    (member, members), (_, viewers) = colleague("ada", "member"), colleague("vic", "viewer")
    leaving, muting = owner.browser(), owner.browser()
    left, muted = subscribed(leaving, pushes), subscribed(muting, pushes)
    flaky, gone = (subscribed(owner.browser(), pushes) for _ in range(2))
    flaky.answers, gone.answers = [503], [410]

    escalate(owner, repo, "First")
    leaving.submit("/sign-out/")
    muting.submit("/devices/unsubscribe")
    owner.patch(f"members/{member}", is_active=False)
    escalate(owner, repo, "Second")

    assert flaky.titles == ["Needs an answer: First", "Needs an answer: Second"]
    assert members.titles == left.titles == muted.titles == ["Needs an answer: First"]
    assert viewers.titles == gone.titles == []
    assert len(owner.chain("pushsubscription.deleted")) == 2
    [(kept,), *_] = stack.sql("SELECT id FROM console_pushsubscription")
    page = owner.browser().get(f"/admin/console/pushsubscription/{kept}/change/").text
    assert "localhost" in page
    assert pushes.url not in page

    owner.patch(f"members/{member}", is_active=True)
    browser = Browser(stack.url)
    browser.submit("/sign-in/", username="ada", password="a long enough password")
    hers = subscribed(browser, pushes)
    owner.run(repo, title="Third", workflow=side_by_side(MONEY, LEGAL))

    eventually(lambda: flaky.titles.count("Approve: Third") == 2 and hers.titles)
    assert ["licence" in message["body"] for message in hers.messages] == [True]

    asking = owner.start(repo, agent_command="touch .travis.yml")
    eventually(lambda: "Allow shell.run?" in hers.titles)
    assert viewers.titles == []
    asking.cancel()


def test_an_endpoint_must_be_https_and_public(team, pushes):
    browser = team.browser()
    form = pushes.mailbox(push_key_in(browser)).form

    def refusal(**changes):
        page = browser.submit("/devices/subscribe", **form | changes).text
        assert "On for this device" not in page
        return page

    assert "RENSEI_PUSH_PRIVATE_ADDRESSES" in refusal()
    assert "needs an https address" in refusal(endpoint=f"http://localhost:{pushes.port}/0")
    assert "keys cannot be used" in refusal(p256dh="é")
