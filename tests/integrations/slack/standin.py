"""Slack's Web API and its interactivity requests."""

import base64
import json
import re
import time
from itertools import count
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier

from tests.integrations.slack.blockkit import mistakes_in
from tests.integrations.standins import Hosted, Refuse, Reply, Webhook, route

SCOPES = ("chat:write", "channels:read", "channels:history", "users:read")
PRIVATE_SCOPES = ("groups:read", "groups:history")
PAGE_SIZE = 50


def error(name, **more):
    return Refuse(200, {"ok": False, "error": name, **more})


class StandIn(Hosted):
    service = "slack"
    api_path = "/api"
    credentials = {"token": "xoxb-stand-in", "webhook_secret": "slack-made-this-secret"}
    account_id = "U0RENSEI"

    def __init__(self, folder, *, scopes=SCOPES + PRIVATE_SCOPES):
        self.scopes = list(scopes)
        self.channels, self.whispers = {}, []
        self.users = {self.account_id: {"id": self.account_id, "name": "rensei", "is_bot": True}}
        self._numbers = count(1)
        super().__init__(folder)
        self.team = self.add_channel("shipping")

    def add_channel(self, name, *, private=False, invited=True):
        with self.lock:
            key = f"C{next(self._numbers):08}"
            fields = {"id": key, "name": name, "is_private": private, "is_archived": False}
            self.channels[key] = {"fields": fields, "invited": invited, "messages": []}
            return key

    def person(self, handle):
        with self.lock:
            key = f"U{handle.upper()}"
            self.users.setdefault(key, {"id": key, "name": handle, "is_bot": False})
            return key

    def handle_of(self, handle):
        return handle

    def say(self, text, *, by, blocks=()):
        with self.lock:
            return self._add(self.team, self.person(by), text, list(blocks))

    def posts(self, channel=None):
        with self.lock:
            messages = self.channels[channel or self.team]["messages"]
            return json.loads(json.dumps([m for m in messages if m["user"] == self.account_id]))

    def click(self, message, label, *, by, typed=None):
        """The request for a press on the message as the person's screen still shows it."""
        block, button = next(
            (block, each)
            for block in message["blocks"]
            if block["type"] == "actions"
            for each in block["elements"]
            if each["text"]["text"].startswith(label)
        )
        values = {
            each["block_id"]: {
                each["element"]["action_id"]: {"type": "plain_text_input", "value": typed}
            }
            for each in message["blocks"]
            if each["type"] == "input"
        }
        pressed = {name: button[name] for name in ("type", "action_id", "text", "value")}
        payload = {
            "type": "block_actions",
            "token": "a-verification-token",
            "team": {"id": "T0ACME", "domain": "acme"},
            "user": {"id": self.person(by), "username": by, "team_id": "T0ACME"},
            "channel": {"id": self.team, "name": "shipping"},
            "container": {"type": "message", "message_ts": message["ts"], "channel_id": self.team},
            "message": message,
            "state": {"values": values},
            "trigger_id": f"{next(self._numbers)}.1.abc",
            "response_url": f"{self.url}/actions/T0ACME/1/a-secret-path",
            "actions": [pressed | {"block_id": block["block_id"], "action_ts": self._now()}],
        }
        return Webhook("block_actions", payload, payload["trigger_id"])

    def press(self, message, label, **how):
        assert self.deliver(self.click(message, label, **how)).status_code == 200

    def signed(self, webhook, *, age=0, secret=None):
        body, at = urlencode({"payload": json.dumps(webhook.payload)}), str(int(time.time()) - age)
        signer = SignatureVerifier(secret or self.credentials["webhook_secret"])
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": at,
            "X-Slack-Signature": signer.generate_signature(timestamp=at, body=body),
        }
        return headers, body.encode()

    def admit(self, call):
        if (wait := self.limited_until - time.time()) > 0:
            raise Refuse(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": int(wait) + 1})
        if call.headers.get("authorization") != f"Bearer {self.credentials['token']}":
            raise error("invalid_auth")
        if self.revoked:
            raise error("account_inactive")

    def finish(self, call, reply):
        reply.headers["x-oauth-scopes"] = ",".join(self.scopes)
        return Reply({"ok": True, **reply.body}, reply.status, reply.headers)

    def is_second_page(self, call):
        return "cursor" in call.query

    @route("POST", "/api/auth.test")
    def _who(self, call):
        me = {"user": "rensei", "user_id": self.account_id, "bot_id": "B0RENSEI"}
        return {"url": "https://acme.slack.com/", "team": "Acme", "team_id": "T0ACME", **me}

    @route("GET", "/api/users.list")
    def _users(self, call):
        self._need("users:read")
        return self._page(call, "members", list(self.users.values()))

    @route("GET", "/api/users.conversations")
    def _conversations(self, call):
        types = call.query.get("types", "public_channel").split(",")
        private = {{"public_channel": False, "private_channel": True}[each] for each in types}
        for each in private:
            self._need("groups:read" if each else "channels:read")
        joined = [each["fields"] for each in self.channels.values() if each["invited"]]
        found = [each for each in joined if each["is_private"] in private]
        if call.query.get("exclude_archived") == "true":
            found = [each for each in found if not each["is_archived"]]
        return self._page(call, "channels", found)

    @route("GET", "/api/conversations.history")
    def _history(self, call):
        channel = self._channel(call.query["channel"])
        self._need("groups:history" if channel["fields"]["is_private"] else "channels:history")
        oldest = float(call.query.get("oldest", 0))
        since = [each for each in reversed(channel["messages"]) if float(each["ts"]) > oldest]
        return self._page(call, "messages", since)

    @route("POST", "/api/chat.postMessage")
    def _post(self, call):
        key = call.json["channel"]
        self._channel(key)
        message = self._add(key, self.account_id, *self._content(call))
        return {"channel": key, "ts": message["ts"], "message": message}

    @route("POST", "/api/chat.update")
    def _update(self, call):
        messages = self._channel(call.json["channel"])["messages"]
        if not (message := next((m for m in messages if m["ts"] == call.json["ts"]), None)):
            raise error("message_not_found")
        if message["user"] != self.account_id:
            raise error("cant_update_message")
        message["text"], blocks = self._content(call)
        message["blocks"] = blocks if "blocks" in call.json else message["blocks"]
        return {"channel": call.json["channel"], "ts": message["ts"], "text": message["text"]}

    @route("POST", "/api/chat.postEphemeral")
    def _whisper(self, call):
        self._channel(call.json["channel"])
        if call.json["user"] not in self.users:
            raise error("user_not_in_channel")
        self.whispers.append((self.users[call.json["user"]]["name"], self._content(call)[0]))
        return {"message_ts": self._now()}

    def _content(self, call):
        self._need("chat:write")
        text, blocks = call.json.get("text", ""), call.json.get("blocks", [])
        if re.search("<[!@#]", text):
            self.violations.append(f"This would notify people: {text}")
        if mistakes := mistakes_in(blocks):
            self.violations += mistakes
            raise error("invalid_blocks", errors=mistakes)
        if not (text or blocks):
            raise error("no_text")
        return text, [{"block_id": f"b{next(self._numbers)}", **block} for block in blocks]

    def _add(self, key, user, text, blocks):
        message = {"type": "message", "user": user, "ts": self._now(), "text": text}
        self.channels[key]["messages"].append(message | ({"blocks": blocks} if blocks else {}))
        return self.channels[key]["messages"][-1]

    def _now(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    def _need(self, scope):
        if scope not in self.scopes:
            raise error("missing_scope", needed=scope, provided=",".join(self.scopes))

    def _channel(self, key):
        if (channel := self.channels.get(key)) is None:
            raise error("channel_not_found")
        if not channel["invited"]:
            raise error("not_in_channel")
        return channel

    def _page(self, call, name, rows):
        start = int(base64.b64decode(call.query.get("cursor", "")) or 0)
        end = start + min(int(call.query.get("limit", 100)), PAGE_SIZE)
        cursor = base64.b64encode(str(end).encode()).decode() if end < len(rows) else ""
        return {name: rows[start:end], "response_metadata": {"next_cursor": cursor}}
