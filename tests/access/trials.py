"""Trying a request as someone, and judging what came of it."""

import json
import re
import time
from dataclasses import dataclass, field

import httpx

from tests.access.askers import OUTSIDE_THE_ORG, OUTSIDE_THE_PROJECT, Who, has_its_own, less_than
from tests.access.rules import Rule
from tests.access.stock import MARKUP, OF_THE_ORG, OF_THE_PROJECT, SECRET, TENANT_MODELS
from tests.support.swarm import ACCEPT
from tests.support.waiting import eventually

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SEALED = re.compile(r"token_hash|ciphertext|private_key")
_FOR_ACCESS = re.compile(r"\w+_required|not_allowed|not_found|denied")
_TASK_NOT_FOUND = -32001
_CSRF = "a" * 32
_ON_REFUSALS = {"audit_entry": "AND type !~ '^(request[.]refused|ruling[.])'"}
_NOT_WATCHED = {"agent_sessions_ruling", "core_outboxevent", "audit_checkpoint", "audit_subtree"}
"""A refusal is a ruling too, and the others are written by timers."""
_VERSION = {"orgs_apikey": "(to_jsonb(orgs_apikey) - 'last_used_at')::text"}


@dataclass(frozen=True)
class Trial:
    method: str
    path: str
    """With `$name` for each row."""
    rule: Rule
    lists: str = ""
    """For a list: the row that `least` sees in it, and nobody below."""
    names_a_row: bool | None = None
    """Whether those who have an org or project of their own must be refused too."""
    askers: list = field(default_factory=list)
    """In place of all who are less than `least`."""


def _query_for_versions(org):
    tables = {each._meta.db_table for each in TENANT_MODELS} - _NOT_WATCHED
    rows = {table: f"org_id = '{org}' {_ON_REFUSALS.get(table, '')}" for table in sorted(tables)}
    rows["orgs_org"] = f"id = '{org}'"
    rows["orgs_user"] = f"id IN (SELECT user_id FROM orgs_member WHERE org_id = '{org}')"
    return " UNION ALL ".join(
        f"SELECT '{table}', md5(string_agg({_VERSION.get(table, 'xmin::text')}, ' ' ORDER BY id)) "
        f"FROM {table} WHERE {which}"
        for table, which in rows.items()
    )


class Prober:
    def __init__(self, stock, database):
        self.stock, self.database = stock, database
        self.http = httpx.Client(
            base_url=stock.stack.url,
            headers={"X-CSRFToken": _CSRF, "A2A-Version": "1.0"},
            limits=httpx.Limits(keepalive_expiry=2),  # Before the server's, so the two cannot race.
            timeout=120,
            trust_env=False,
            verify=False,
        )
        self._versions = _query_for_versions(stock.org)
        eventually(self._is_at_rest)
        self._learn_what_is_private()

    def _is_at_rest(self):
        before = self.versions()
        time.sleep(0.5)
        return before == self.versions()

    def versions(self):
        """Of each table's rows. Any write changes it, even of the values that were there."""
        return dict(self.database.execute(self._versions, prepare=True).fetchall())

    def _learn_what_is_private(self):
        stock = self.stock
        self.of_the_org = {stock.org, OF_THE_ORG, OF_THE_PROJECT}
        self.of_the_project = {stock.names["project"], OF_THE_PROJECT}
        self.sealed = {SECRET, stock.model.key}
        with stock.team.inside():
            for model in TENANT_MODELS:
                for row in model.objects.filter(org=stock.org).values():
                    self.of_the_org.add(str(row["id"]))
                    if str(row.get("project_id")) == stock.names["project"]:
                        self.of_the_project.add(str(row["id"]))
                    self.sealed |= {str(v) for k, v in row.items() if v and _SEALED.search(k)}
        self.of_the_org |= {each["username"] for each in stock.team.all("members")}

    def send(self, trial, who):
        rule, headers = trial.rule, dict(self.stock.headers[who])
        headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), f"csrftoken={_CSRF}"]))
        path, body = self.stock.fill([f"{trial.path}?{rule.query}".rstrip("?"), rule.body])
        if is_json := rule.as_json or rule.least.value > Who.NO_ONE.value:
            headers |= ACCEPT if "mcp" in path else {}
        content = {} if trial.method == "GET" else {"json" if is_json else "data": body}
        return self.http.request(trial.method, path, headers=headers, **content)

    def leaks(self, text, who, *, asked=""):
        private = set()
        if who in OUTSIDE_THE_PROJECT:
            private = self.of_the_org if who in OUTSIDE_THE_ORG else self.of_the_project
        words = {each for each in private if not _ID.fullmatch(each)} | self.sealed
        found = {*private.intersection(_ID.findall(text)), *(w for w in words if w in text)}
        return sorted(each for each in found if each not in asked)

    def _leaks_in(self, reply, who):
        asked = f"{reply.request.url} {reply.request.content.decode()}"
        leaks = self.leaks(reply.text + reply.headers.get("Location", ""), who, asked=asked)
        is_a_page = reply.headers.get("Content-Type", "").startswith("text/html")
        return leaks + (["a title as markup"] if is_a_page and MARKUP in reply.text else [])

    def _last_entry(self):
        query = "SELECT max(seq) FROM audit_entry WHERE org_id = %s"
        return self.database.execute(query, [self.stock.org]).fetchone()[0]

    def _is_refusal(self, reply, *, since):
        if reply.status_code in (401, 403, 404):
            return "CSRF" not in reply.text
        if reply.is_redirect and re.match(r"/(sign-in|admin/login)/", reply.headers["Location"]):
            return True
        if reply.request.method != "POST":
            return False
        if reply.headers.get("Content-Type") == "application/json" and "jsonrpc" in reply.text:
            return bool(_FOR_ACCESS.fullmatch(_error_in(reply.json())))
        # A page may answer with a message. The chain says what kind of refusal it was.
        codes = self.database.execute(
            "SELECT data->>'code' FROM audit_entry "
            "WHERE org_id = %s AND seq > %s AND type = 'request.refused'",
            [self.stock.org, since],
        )
        return any(_FOR_ACCESS.fullmatch(code) for (code,) in codes)

    def faults_of_the_lesser(self, trial):
        """What those who may not use it were allowed, or shown, or changed."""
        rule, faults, before = trial.rule, [], self.versions()
        names_a_row = trial.names_a_row
        if names_a_row is None:
            names_a_row = self.stock.is_named_in([trial.path, rule.body, rule.query])
        for who in trial.askers or less_than(rule.least) or [Who.ANYONE]:
            is_at_home = has_its_own(who, rule.least) and not names_a_row
            if is_at_home and who not in OUTSIDE_THE_ORG:  # It may change its own project.
                faults += self._changes_since(before, rule)
                faults += self._faults_of(who, trial, may_be_answered=True)
                before = self.versions()
            else:
                is_open = is_at_home or rule.least is Who.ANYONE
                faults += self._faults_of(who, trial, may_be_answered=is_open)
        return faults + self._changes_since(before, rule)

    def _faults_of(self, who, trial, *, may_be_answered):
        since = 0 if trial.method == "GET" else self._last_entry()
        reply = self.send(trial, who)
        faults = [f"was shown {leak}" for leak in self._leaks_in(reply, who)[:3]]
        has_lapsed = reply.status_code == 401 and has_its_own(who, trial.rule.least)
        if reply.is_server_error or has_lapsed:
            faults.append(f"got {_told(reply)}")
        elif not (
            may_be_answered
            or self._is_filtered(trial, reply, who)
            or _is_turned_away(reply, trial.rule)
            or self._is_refusal(reply, since=since)
        ):
            faults.append(f"was not refused: {_told(reply)}")
        return [f"{who.name} {fault}" for fault in faults]

    def _is_filtered(self, trial, reply, who):
        """A list may answer those who see nothing in it."""
        if trial.method != "GET" or not reply.is_success or who is Who.ANYONE:
            return False
        if trial.lists:
            return self.stock.fill(trial.lists) not in reply.text
        is_about_a_row = self.stock.is_named_in([trial.path, trial.rule.query])
        return (who, trial.rule.least, is_about_a_row) == (Who.ANY_MEMBER, Who.VIEWER, False)

    def _changes_since(self, before, rule):
        now = self.versions()
        changed = [table for table in now if now[table] != before[table] and table != rule.notes_in]
        return [f"rows changed in {', '.join(changed)}"] if changed else []

    def faults_of_the_least(self, trial):
        """The control: the same request works. A 409 is about the row's state, not about access."""
        rule, since = trial.rule, self._last_entry()
        reply = self.send(trial, rule.least)
        faults = [f"was shown {leak}" for leak in self._leaks_in(reply, rule.least)]
        is_answered = reply.status_code < 400 or reply.status_code == 409
        is_json_rpc = reply.is_success and trial.method == "POST" and "jsonrpc" in rule.body
        if is_json_rpc and _error_in(reply.json()):
            is_answered = False
        is_expected = reply.status_code == rule.answered_as
        if not is_expected and (not is_answered or self._is_refusal(reply, since=since)):
            faults.append(f"was not answered: {_told(reply)}")
        elif trial.lists and self.stock.fill(trial.lists) not in reply.text:
            faults.append(f"was not shown {trial.lists}")
        return [f"{rule.least.name} {fault}" for fault in faults]


def _is_turned_away(reply, rule):
    match reply.status_code:
        case rule.refused_as:
            return True
        case 302:  # The admin goes back to its first page from a row that it cannot find.
            return reply.headers["Location"] == "/admin/"
        case 400:  # A reference to a row that its org cannot see.
            return "object does not exist" in reply.text
        case 429:  # It takes the place of a 401, after many of those.
            return "bad credentials" in reply.text
    return False


def _error_in(answer):
    """The code of an MCP tool's error, or of an A2A method's."""
    if error := answer.get("error"):
        is_hidden = error["code"] == _TASK_NOT_FOUND or "not yours to see" in json.dumps(error)
        return "not_found" if is_hidden else str(error["code"])
    result = answer["result"]
    return result["structuredContent"]["code"] if result.get("isError") else ""


def _told(reply):
    text = " ".join(re.sub(r"(?s)<head.*</head>|<[^>]*>", " ", reply.text).split())
    return f"{reply.status_code} {reply.headers.get('Location', '')} {text[:300]}"
