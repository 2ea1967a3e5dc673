"""A certificate, a TLS proxy and a push service, all on loopback."""

import base64
import hashlib
import json
import os
import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from selectors import EVENT_READ, DefaultSelector

import jwt
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

CURVE = ec.SECP256R1()


class Certificate:
    def __init__(self, path):
        key, now = ec.generate_private_key(CURVE), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=rensei.test")
        hosts = x509.SubjectAlternativeName(map(x509.DNSName, ["rensei.test", "localhost"]))
        unsigned = x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        )
        signed = unsigned.add_extension(hosts, critical=False).sign(key, SHA256())
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        path.write_bytes(signed.public_bytes(Encoding.PEM) + private)
        public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.path, self.pin = path, base64.b64encode(hashlib.sha256(public).digest()).decode()


class _TlsServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, certificate, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate.path)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, request, address):
        with suppress(OSError), self._tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, outer = self.server, self.request
        with socket.create_connection(proxy.target) as inner, DefaultSelector() as both:
            both.register(outer, EVENT_READ, inner)
            both.register(inner, EVENT_READ, outer)
            while True:
                for ready, _ in both.select():
                    if not (data := ready.fileobj.recv(2**16)) or proxy.is_down:
                        return
                    if ready.fileobj is outer and proxy.host:
                        data = re.sub(rb"(?<=\r\nHost: )[^\r]+", proxy.host.encode(), data)
                    ready.data.sendall(data)


class Proxy(_TlsServer):
    """Relays bytes, WebSockets included. It adds no header, and rewrites Host if `host` is set."""

    target = host = None
    is_down = False

    def __init__(self, certificate):
        super().__init__(certificate, _Relay)
        self.url = f"https://rensei.test:{self.port}"


def _text(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Mailbox:
    """A browser's subscription. It decrypts by RFC 8291, without the library that encrypts."""

    def __init__(self, endpoint, server_key):
        self.server_key, self.messages, self.answers = server_key, [], []
        self._key, self._auth = ec.generate_private_key(CURVE), os.urandom(16)
        public = self._key.public_key()
        self._point = public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.form = {"endpoint": endpoint, "p256dh": _text(self._point), "auth": _text(self._auth)}

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def take(self, body):
        salt, sender, record = body[:16], body[21:86], body[86:]
        theirs = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, sender)
        both = b"WebPush: info\0" + self._point + sender
        secret = HKDF(SHA256(), 32, self._auth, both).derive(self._key.exchange(ec.ECDH(), theirs))
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(secret)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(secret)
        padded = AESGCM(key).decrypt(nonce, record, None)
        assert padded.endswith(b"\2")
        self.messages.append(json.loads(padded[:-1]))


class _Pushes(BaseHTTPRequestHandler):
    def do_POST(self):
        mailbox = self.server.mailboxes[int(self.path[1:])]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        token, key = re.fullmatch(r"vapid t=(\S+), k=(\S+)", self.headers["Authorization"]).groups()
        point = base64.urlsafe_b64decode(f"{key}=")
        signer = ec.EllipticCurvePublicKey.from_encoded_point(CURVE, point)
        claims = jwt.decode(token, signer, ["ES256"], audience=self.server.url)
        assert key == mailbox.server_key
        assert claims["exp"] <= time.time() + 24 * 3600
        assert claims["sub"].startswith(("https://", "mailto:"))
        assert self.headers["Content-Encoding"] == "aes128gcm"
        assert self.headers["TTL"].isdigit()
        assert len(body) <= 4096
        if (status := mailbox.answers.pop(0) if mailbox.answers else 201) == 201:
            mailbox.take(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *args):
        pass


class PushService(_TlsServer):
    def __init__(self, certificate):
        super().__init__(certificate, _Pushes)
        self.url, self.mailboxes = f"https://localhost:{self.port}", []

    def mailbox(self, server_key):
        self.mailboxes.append(Mailbox(f"{self.url}/{len(self.mailboxes)}", server_key))
        return self.mailboxes[-1]
