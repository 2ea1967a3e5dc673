"""An OpenID Connect provider on loopback. It holds its client to the code flow with PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

CLIENT_ID, CLIENT_SECRET = "rensei", "a-client-secret-0123456789"
KEY, ANOTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, provider = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        provider.paths.append(url.path)
        endpoint = getattr(provider, url.path.rpartition("/")[2].replace("-", "_"))
        status, answer = endpoint(dict(parse_qsl(body or url.query)), self.headers)
        self.send_response(status)
        self.send_header(*(("Location", answer) if status == 302 else _JSON))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass


_JSON = "Content-Type", "application/json"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths, self._grants = [], {}
        self.configuration, self.claims = {}, {"sub": "ada"}
        self.key, self.algorithm = KEY, "RS256"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def openid_configuration(self, query, headers):
        return 200, {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
            **self.configuration,
        }

    def keys(self, query, headers):
        return 200, {"keys": [RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}]}

    def authorize(self, query, headers):
        assert (query["client_id"], query["response_type"]) == (CLIENT_ID, "code")
        assert query["code_challenge_method"] == "S256"
        assert "openid" in query["scope"].split()
        self._grants[code := secrets.token_hex()] = query
        return 302, f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def token(self, form, headers):
        asked, now = self._grants.pop(form["code"]), int(time.time())
        challenge = base64.urlsafe_b64encode(
            hashlib.sha256(form["code_verifier"].encode()).digest()
        )
        assert challenge.decode().rstrip("=") == asked["code_challenge"]
        assert form["redirect_uri"] == asked["redirect_uri"]
        client = base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode()
        if client != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return 401, {"error": "invalid_client", "error_description": client}
        usual = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        claims = usual | {"nonce": asked["nonce"]} | self.claims
        given = {name: value for name, value in claims.items() if value is not None}
        id_token = jwt.encode(given, self.key, self.algorithm, headers={"kid": "1"})
        return 200, {"access_token": "unused", "token_type": "Bearer", "id_token": id_token}

    def close(self):
        self.shutdown()
        self.server_close()
