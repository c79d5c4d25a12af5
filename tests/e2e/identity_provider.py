"""A stand-in for an OpenID Connect provider, which can be made to lie. tests/lab/test_sign_in.py has a real one."""
import base64
import hashlib
import http.server
import json
import secrets
import ssl
import threading
import time
import urllib.parse

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET = "refit", "s3cret+/:&"


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=None, **headers):
        text = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def do_GET(self):
        provider, (path, _, query) = self.server, self.path.partition("?")
        if path == "/authorize":
            asked, code = dict(urllib.parse.parse_qsl(query)), secrets.token_hex()
            provider.codes[code] = asked
            return self.answer(302, Location=f"{asked['redirect_uri']}?code={code}&state={asked['state']}")
        key = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(provider.key.public_key()))
        keys = [{"kty": "oct", "k": "c2hhcmVk" * 8}, key]
        self.answer(200, {"/keys": {"keys": keys}, "/user": provider.user_info}.get(path, {
            "issuer": provider.issuer, "authorization_endpoint": f"{provider.issuer}/authorize",
            "token_endpoint": f"{provider.issuer}/token", "jwks_uri": f"{provider.issuer}/keys",
            "userinfo_endpoint": f"{provider.issuer}/user"}))

    def do_POST(self):
        provider = self.server
        form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = provider.codes.pop(form["code"], {})
        login = [urllib.parse.unquote(part) for part in base64.b64decode(self.headers["Authorization"][6:]).decode().split(":")]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        if login != [CLIENT_ID, CLIENT_SECRET] or challenge != asked.get("code_challenge"):
            return self.answer(400, {"error": "invalid_grant"})

        claims = {"iss": provider.issuer, "aud": CLIENT_ID, "sub": "u-1", "exp": time.time() + 60, "nonce": asked["nonce"],
                  "email": "ada@example.com", "groups": ["staff", "security"], **provider.claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        self.answer(200, {"access_token": "at", "id_token": provider.sign(claims)})

    def log_message(self, *arguments):
        pass


class IdentityProvider(http.server.ThreadingHTTPServer):
    def __init__(self, authority):
        super().__init__(("127.0.0.1", 0), Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.sign("provider"))
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.issuer, self.key, self.codes = f"https://localhost:{self.server_port}", rsa.generate_private_key(65537, 2048), {}
        self.be_honest()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def be_honest(self):
        self.claims, self.user_info, self.sign = {}, {"sub": "u-1"}, lambda claims: jwt.encode(claims, self.key, "RS256")
