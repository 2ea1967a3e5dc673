"""One checkpoint to one store, with the proof that it extends the last one there."""

import hashlib
import json
import re
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from apps.audit.checkpoints import consistency_proof
from apps.audit.models import Checkpoint
from apps.core.errors import Invalid, Problem, Unavailable
from apps.core.sockets import cut_off
from apps.core.text import one_line
from apps.orgs.models import Secret
from apps.runner.addresses import Guard, Refused, address_of
from apps.verification.entries import to_base64
from apps.witnesses.models import CheckpointStore

_CALL_SECONDS = 15
_REPLY_BYTES = 32
_USUAL_PORT = {"http": ":80", "https": ":443"}
_CHECK_THE_KEYS = "Check the secret, and that it has the org's current key."
_DIFFERS = "It holds another history than this chain's. Compare the two."
_ADVICE = {401: _CHECK_THE_KEYS, 403: _CHECK_THE_KEYS, 409: _DIFFERS, 422: _DIFFERS}


def send(checkpoint: Checkpoint, *, to: CheckpointStore) -> None:
    if to.protocol == CheckpointStore.Protocol.S3:
        _put_in_bucket(to, checkpoint)
    else:
        _post_to_witness(to, checkpoint)


def _post_to_witness(store: CheckpointStore, checkpoint: Checkpoint) -> None:
    """The `add-checkpoint` call of c2sp.org/tlog-witness."""
    headers = {"Content-Type": "text/plain; charset=utf-8"}
    if store.secret_name:
        headers["Authorization"] = f"Bearer {_secret_of(store)}"

    def post(old_size: int) -> tuple[int, bytes]:
        lines = [f"old {old_size}", *_proof(old_size, checkpoint), "", checkpoint.note]
        return _call(store, "POST", store.url, "\n".join(lines).encode(), headers)

    status, reply = post(store.sent_size)
    if status == 409 and re.fullmatch(rb"[0-9]{1,19}\n", reply):  # The size that it last saw.
        status, _ = post(int(reply))
    _require_accepted(status)


def _put_in_bucket(store: CheckpointStore, checkpoint: Checkpoint) -> None:
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    key_id, _, key = _secret_of(store).partition(":")
    if not (key_id and key):
        raise Invalid("invalid_secret", f"Store {store.secret_name} as KEY_ID:SECRET_KEY.")
    hashes = _proof(store.sent_size, checkpoint)
    proof = {"old_size": store.sent_size, "size": checkpoint.size, "hashes": hashes}
    for ending, text in (("consistency.json", json.dumps(proof)), ("checkpoint", checkpoint.note)):
        url, body = f"{store.url.rstrip('/')}/{checkpoint.size:012}.{ending}", text.encode()
        # A bucket with Object Lock takes nothing without a checksum.
        checksum = to_base64(hashlib.md5(body, usedforsecurity=False).digest())
        request = AWSRequest("PUT", url, {"Content-MD5": checksum}, body)
        S3SigV4Auth(Credentials(key_id, key), "s3", store.region).add_auth(request)
        _require_accepted(_call(store, "PUT", url, body, dict(request.headers))[0])


def _proof(old_size: int, checkpoint: Checkpoint) -> list[str]:
    if old_size > checkpoint.size:
        raise Problem(
            "chain_behind",
            f"The store has seen {old_size} entries, and the chain has {checkpoint.size}. "
            "Entries were cut off, or the database was restored from a backup.",
        )
    hashes = consistency_proof(old_size, size=checkpoint.size) if old_size else []
    return [*map(to_base64, hashes)]


def _secret_of(store: CheckpointStore) -> str:
    secret = Secret.objects.filter(name=store.secret_name).first()
    if secret is None or not re.fullmatch(r"[!-~]+", value := secret.reveal().strip()):
        message = f"The secret {store.secret_name} is missing, or is not one word. Store it again."
        raise Invalid("invalid_secret", message)
    return value


def _require_accepted(status: int) -> None:
    """What the store said is not shown, since it may repeat the token."""
    if not 200 <= status < 300:
        advice = _ADVICE.get(status, "Check its address and its logs.")
        raise Problem("store_refused", f"The store answered {status}. {advice}")


def _call(
    store: CheckpointStore, method: str, url: str, body: bytes, headers: dict[str, str]
) -> tuple[int, bytes]:
    """It follows no redirect, which could lead past the guard."""
    from httpx import create_ssl_context

    address, target = address_of(url), urlsplit(url)
    host, _, port = address.rpartition(":")
    try:
        with (
            closing(HTTPConnection(host, int(port))) as connection,
            Guard(store.vouched_for).connect(host, int(port)) as plain,
            cut_off(plain, after=_CALL_SECONDS),
        ):
            connection.sock = plain
            if target.scheme == "https":
                connection.sock = create_ssl_context().wrap_socket(plain, server_hostname=host)
            as_signed = target.netloc.lower().removesuffix(_USUAL_PORT[target.scheme])
            connection.request(method, target.path or "/", body, headers | {"Host": as_signed})
            with connection.getresponse() as reply:
                return reply.status, reply.read(_REPLY_BYTES)
    except Refused:
        message = f"{address} leads to a private address. An operator can allow it on this store."
        raise Invalid("private_address", message) from None
    except (OSError, HTTPException) as error:
        cause = one_line(str(error)) if isinstance(error, OSError) else "a broken reply"
        raise Unavailable(f"{address} cannot be reached ({cause}). Check its address.") from None
