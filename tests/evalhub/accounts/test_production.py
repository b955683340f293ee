"""Settings that the environment switches on, tried on a real `evalhub web` with a fake sign-on provider on loopback."""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import jwt
import pytest


class Provider(BaseHTTPRequestHandler):
    """Signs in whoever `server.claims` describes."""

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/authorize":
            self.server.asked = asked = dict(parse_qsl(url.query))
            answer = {"code": "the-code"} if self.server.claims else {"error": "access_denied"}
            self.send_response(302)
            self.send_header("Location", f"{asked['redirect_uri']}?{urlencode(answer | {'state': asked['state']})}")
            self.end_headers()
        elif url.path == "/userinfo":
            self.reply(self.server.claims)
        else:
            endpoints = {
                "authorization_endpoint": "authorize",
                "token_endpoint": "token",
                "userinfo_endpoint": "userinfo",
                "jwks_uri": "keys",
            }
            self.reply({"issuer": issuer} | {name: f"{issuer}/{path}" for name, path in endpoints.items()})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=")
        assert (challenge.decode(), form["client_secret"]) == (self.server.asked["code_challenge"], "shh")
        about = {"iss": self.server.issuer, "aud": "evalhub", "iat": int(time.time()), "exp": int(time.time()) + 600}
        id_token = jwt.encode(self.server.claims | about, secrets.token_hex(32))
        self.reply({"access_token": "access", "token_type": "Bearer", "id_token": id_token})

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_single_sign_on_admits_invited_and_verified_people_alone(installation, provider):
    installation.env |= {
        "EVALHUB_OIDC_ISSUER": provider.issuer,
        "EVALHUB_OIDC_CLIENT_ID": "evalhub",
        "EVALHUB_OIDC_CLIENT_SECRET": "shh",
        "NO_PROXY": "127.0.0.1",
    }
    site = installation.up(command="web")
    installation.run("invite", "--role", "viewer", "--tenant", "acme", "--email", "Invited@example.com")

    def sign_in(**claims):
        provider.claims = claims
        with httpx2.Client(base_url=site.url, follow_redirects=True, trust_env=False, timeout=120) as browser:
            return browser.get(re.search(r'href="(/login/oidc/[^"]*)"', browser.get("/account/").text)[1]).text

    invited = {"sub": "1", "email": "invited@example.com", "email_verified": True}
    assert "did not complete" in sign_in()
    assert "No account here" in sign_in(**invited | {"email_verified": False})
    assert "No account here" in sign_in(sub="2", email="stranger@example.com", email_verified=True)
    assert installation.sql("select username from accounts_user") == []
    for _ in range(2):
        assert "signed in as invited@example.com" in sign_in(**invited)
    assert installation.sql("select role, tenants from accounts_user") == [("viewer", ["acme"])]
    installation.sql("update accounts_user set is_active = false")
    assert "No account here" in sign_in(**invited)


def test_behind_a_tls_proxy_forms_work_and_cookies_are_secure(installation):
    installation.env["EVALHUB_SITE_URL"] = public = "https://evalhub.example.com"
    site = installation.up(command="web")
    path = re.search(rf"{public}(/join/\S+)", installation.run("invite", "--role", "admin").stdout)[1]
    proxied = {"Host": "evalhub.example.com", "X-Forwarded-Proto": "https", "Origin": public}
    with httpx2.Client(base_url=site.url, headers=proxied, trust_env=False, timeout=120) as proxy:
        assert proxy.get("/login/", headers={"X-Forwarded-Proto": "http"}).headers["Location"] == f"{public}/login/"
        assert proxy.get("/login/", headers={"Host": "elsewhere.example.com"}).status_code == 400
        page = proxy.get(path)
        assert page.headers["Strict-Transport-Security"]
        token = re.search(r"csrftoken=(\w+)", page.headers["Set-Cookie"])[1]
        form = {"username": "first", "password1": "a long phrase", "password2": "a long phrase"}
        joined = proxy.post(path, data=form, headers={"Cookie": f"csrftoken={token}", "X-CSRFToken": token})
    assert joined.status_code == 302
    assert [("Secure" in cookie) for cookie in joined.headers.get_list("Set-Cookie")] == [True, True]
