import base64
import json
import ssl
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from apps.audit.checkpoints import make_checkpoint
from apps.core.errors import Unavailable
from apps.verification import load_keys
from apps.verification.checkpoints import Checkpoint
from apps.witnesses import sending, services
from apps.witnesses.models import CheckpointStore
from tests.support.buckets import KEY, KEY_ID, Bucket
from tests.support.tls import Certificate
from tests.support.waiting import eventually


class _AddCheckpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.tokens.append(self.headers["Authorization"])
        status, reply = self.server.add(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *args):
        pass


class Witness(ThreadingHTTPServer):
    """Takes a checkpoint as c2sp.org/tlog-witness says to, and cosigns nothing."""

    def __init__(self, team, tls=None):
        super().__init__(("127.0.0.1", 0), _AddCheckpoint)
        self.keys = load_keys(json.dumps(team.get("audit/keys")))
        self.address = f"localhost:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}/add-checkpoint"
        self.latest, self.size, self.tokens, self.failure = None, 0, [], None
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add(self, body):
        head, _, note = body.partition("\n\n")
        old, *proof = head.split("\n")
        checkpoint = Checkpoint.parse(note).verify(self.keys)
        if self.failure:
            return self.failure, f"Not now, {self.tokens[-1]}"
        if old != f"old {self.size}":
            return 409, f"{self.size}\n"
        if self.latest and not checkpoint.extends(self.latest, [*map(base64.b64decode, proof)]):
            return 422, ""
        self.latest, self.size = checkpoint, checkpoint.size
        return 200, ""

    def close(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def witness(team):
    with closing(Witness(team)) as started:
        yield started
    team.stack.sql("DELETE FROM witnesses_checkpointstore WHERE org_id = %s", [team.me["org"]])


def store_at(team, witness, **fields):
    given = {"name": "ours", "url": witness.url, "private_address": witness.address}
    return team.post("checkpoint-stores", **given | fields)


def sent(team, store):
    """Without the wait for the timer, which the first test covers."""
    due_at = team.post(f"checkpoint-stores/{store['id']}/send")["due_at"]

    def outcome():
        with team.inside():
            services.send_if_due(store["id"])
        now = team.get(f"checkpoint-stores/{store['id']}")
        return now["due_at"] != due_at and now

    return eventually(outcome)


def test_a_store_is_tried_until_it_takes_each_checkpoint_with_its_proof(team, witness):
    team.post("secrets", name="witness", value="token-of-the-store")
    witness.failure = 503
    store = store_at(team, witness, secret_name="witness")

    failed = sent(team, store)
    assert (failed["sent_size"], failed["failures"] > 0) == (0, True)
    assert "answered 503" in failed["problem"]
    listed = team.browser().get("/admin/witnesses/checkpointstore/").text
    assert "answered 503" in listed
    assert "token-of-the-store" not in listed

    witness.failure = None
    eventually(lambda: team.get(f"checkpoint-stores/{store['id']}")["sent_size"])
    first = witness.size
    team.post("keys", name="one more entry")
    after = sent(team, store)

    assert (after["problem"], after["failures"]) == ("", 0)
    assert after["sent_size"] == witness.size > first
    assert set(witness.tokens) == {"Bearer token-of-the-store"}
    assert team.chain("secret.used")[0]["data"]["secret"] == "witness"
    calls = len(witness.tokens)
    sent(team, store)
    assert len(witness.tokens) == calls


def test_a_store_that_knows_more_is_caught_up_with_or_reported(team, witness):
    sent(team, store_at(team, witness))
    second = store_at(team, witness, name="same-place")

    assert sent(team, second)["sent_size"] == witness.size == len(team.chain())

    witness.size = 1000
    team.post("keys", name="one more entry")

    assert "has seen 1000 entries" in sent(team, second)["problem"]


def test_only_an_operator_opens_a_private_address(team, witness):
    admin, member = team.colleague(org_role="admin"), team.colleague()
    secure = witness.url.replace("http:", "https:")

    def refused(person, **fields):
        return person.refusal("checkpoint-stores", name="ours", **fields)

    assert refused(member, url=secure)["code"] == "org_admin_required"
    assert (
        refused(admin, url=secure, private_address=witness.address)["code"] == "operator_required"
    )
    assert "Use https" in refused(admin, url=witness.url)["message"]
    for url in (
        f"https://me:pw@{witness.address}/",
        f"{secure}?a=b",
        "https://localhost:99999",
        "x",
    ):
        assert "Give an https address" in refused(admin, url=url)["message"]
    form = {"name": "ours", "url": secure, "protocol": "https", "region": "us-east-1"}
    admin.browser().submit("/admin/witnesses/checkpointstore/add/", **form)
    [store] = admin.all("checkpoint-stores")

    assert "leads to a private address" in sent(admin, store)["problem"]
    assert member.all("checkpoint-stores") == []
    assert admin.request("DELETE", f"checkpoint-stores/{store['id']}").status_code == 204


def test_an_endpoints_certificate_is_checked(team, tmp_path, monkeypatch):
    certificate = Certificate(tmp_path / "certificate.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate.path)
    with closing(Witness(team, tls)) as witness, team.inside():
        store = CheckpointStore(url=witness.url, private_address=witness.address)
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            sending.send(make_checkpoint(), to=store)

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
        sending.send(make_checkpoint(), to=store)

    assert witness.size == 1


def test_a_bucket_gets_each_checkpoint_as_a_file(team, witness, tmp_path):
    team.post("secrets", name="bucket", value=f"{KEY_ID}:wrong")
    with closing(Bucket(tmp_path)) as bucket:
        place = {"url": f"{bucket.url}/{bucket.folder.name}/audit", "private_address": bucket.url}
        store = store_at(team, witness, protocol="s3", secret_name="bucket", **place)
        assert "answered 403" in sent(team, store)["problem"]
        team.post("secrets", name="bucket", value=f"{KEY_ID}:{KEY}")
        sent(team, store)
        team.post("keys", name="one more entry")
        sent(team, store)

    *_, old, new = sorted(bucket.folder.glob("audit/*.checkpoint"))
    proof = json.loads(new.with_suffix(".consistency.json").read_text())["hashes"]
    earlier, later = (
        Checkpoint.parse(each.read_text()).verify(witness.keys) for each in (old, new)
    )
    assert later.extends(earlier, [*map(base64.b64decode, proof)])
