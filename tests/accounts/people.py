"""What people do at the sign-in pages."""

import base64
import re
import time
from itertools import count

import httpx
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from apps.core.tenancy import across_orgs
from apps.orgs.models import Member, Org, User
from tests.accounts.provider import CLIENT_ID, CLIENT_SECRET
from tests.support.browser import Browser

PASSWORD = "correct horse battery"
_HASHED = PBKDF2PasswordHasher().encode(PASSWORD, "a-salt-that-is-long-enough")
_addresses = count(1)


def user_of(person):
    return User.objects.get(username=person.me["username"])


def with_password(person):
    User.objects.filter(username=person.me["username"]).update(password=_HASHED)
    return person


def also_join(person, team):
    with team.inside():
        Member.objects.create(user=user_of(person))


def stranger(team):
    """At a loopback address of its own, so that no test uses up another's guesses."""
    transport = httpx.HTTPTransport(local_address=f"127.0.1.{next(_addresses)}", verify=False)
    return Browser(team.stack.url, transport=transport)


def sign_in(person, password=PASSWORD, *, browser=None, **fields):
    browser = browser or stranger(person)
    name = person.me["username"]
    return browser, browser.submit("/sign-in/", username=name, password=password, **fields)


def lands_at(browser, path="/"):
    return browser.get(path).url.path


def entries(team, *types):
    """From the table, since a key may be waiting for its member to enrol."""
    query = "SELECT type, data FROM audit_entry WHERE org_id = %s AND type = ANY(%s) ORDER BY seq"
    return team.stack.sql(query, [team.me["org"], list(types)])


def require(team, browser, *rules):
    page = f"/admin/orgs/signinrules/{team.me['org']}/change/"
    return browser.submit(page, **{f"requires_{rule}": "on" for rule in rules})


class App:
    """An authenticator app, which works its codes out without allauth."""

    def __init__(self, key):
        self.key = key
        self._totp = TOTP(base64.b32decode(key), 6, SHA1(), 30)

    @classmethod
    def added_in(cls, browser):
        app = cls(re.search(r'id="key" value="(\w+)"', browser.get("/account/mfa/add/").text)[1])
        page = browser.submit("/account/mfa/add/", code=app.code())
        app.recovery_codes = codes_on(page)
        return app

    def code(self):
        return self._totp.generate(time.time()).decode()


def codes_on(page):
    return re.findall(r"\d{8}", re.search(r'id="codes">(.*?)</pre>', page.text, re.DOTALL)[1])


def slug_of(team):
    with across_orgs("a test's set-up"):
        return Org.objects.get(id=team.me["org"]).slug


def add_provider(team, browser, issuer, **changes):
    fields = {"org": team.me["org"], "name": "Okta", "issuer": issuer, "client_id": CLIENT_ID}
    fields |= {"client_secret": CLIENT_SECRET, "is_private": "on"}
    return browser.submit("/admin/orgs/identityprovider/add/", **fields | changes)


def through_provider(browser, path="/sso/", **fields):
    page = browser.submit(path, **fields)
    onward = page.headers.get("Refresh", "").partition("=")[2]
    return browser.get(onward) if onward else page
