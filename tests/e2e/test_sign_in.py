"""Sessions, signing in by OpenID Connect, and the company's own certificate."""
import http.cookiejar
import json
import socket
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.e2e.authority import Authority
from tests.e2e.harness import SANITIZER_REPORT, Coordinator, free_port, until
from tests.e2e.identity_provider import CLIENT_ID, CLIENT_SECRET, IdentityProvider


class Company(Coordinator):
    """A coordinator with the company's certificate at `public`, whose people sign in at `issuer`."""

    def __init__(self, folder, authority, issuer, public_port=None):
        self.authority, self.public = authority, f"https://127.0.0.1:{public_port or free_port()}"
        certificate, key = authority.sign("dashboard")
        (folder / "client.secret").write_bytes(b"\xef\xbb\xbf" + CLIENT_SECRET.encode() + b"\r\n")
        super().__init__(folder / "coordinator", public_listen=self.public.removeprefix("https://"),
                         public_certificate_file=str(certificate), public_key_file=str(key), oidc={
                             "issuer": issuer, "client_id": CLIENT_ID, "client_secret_file": "../client.secret",
                             "dashboard_url": self.public, "ca_file": str(authority.path),
                             "roles": {"security": "viewer", "platform": "admin"}})

    def change_sign_in(self, **settings):
        self.configure(oidc=self.settings["oidc"] | settings)


class Visitor:
    """It trusts only the company's CA."""

    def __init__(self, company):
        self.url, self.jar = company.public, http.cookiejar.CookieJar()
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(self.jar),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=company.authority.path)))

    def ask(self, path, body=None):
        try:
            return self.opener.open(self.url + path, body, timeout=60)
        except urllib.error.HTTPError as refusal:
            return refusal

    def sign_in(self, path="/sign-in"):
        """Who it then is, or the refusal."""
        self.ask(path)
        refusals = [urllib.parse.unquote(cookie.value) for cookie in self.jar if cookie.name.endswith("refusal")]
        session = self.ask("/v1/session")
        assert (session.status == 401) == bool(refusals)
        return refusals[0] if refusals else json.load(session)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def provider(authority):
    with IdentityProvider(authority) as server:
        yield server
        server.shutdown()


@pytest.fixture
def company(folder, authority, provider):
    provider.be_honest()
    daemon = Company(folder, authority, provider.issuer)
    daemon.start()
    yield daemon
    daemon.kill()
    assert not SANITIZER_REPORT.search(daemon.log()), daemon.log()


def test_a_person_signs_in_and_comes_back_to_the_page_that_was_asked_for(company, browser):
    browser.driver.get(f"{company.public}/#/rollouts")

    browser.await_text("Sign in with your company account")
    browser.find("#provider").click()

    assert "ada@example.com, as viewer" in browser.await_text("There has been no rollout")
    assert company.get("/v1/audit")["entries"][-1]["actor"] == "(person ada@example.com)"


def test_a_session_reads_what_its_role_may_and_changes_nothing(company, provider):
    viewer, admin = Visitor(company), Visitor(company)
    viewer.sign_in()
    provider.claims, provider.user_info = {"groups": None}, {"sub": "u-1", "groups": ["security", "platform"]}

    assert admin.sign_in()["role"] == "admin"
    assert [viewer.ask("/v1/tokens").status, admin.ask("/v1/tokens").status, admin.ask("/v1/backup").status,
            admin.ask("/v1/sandboxes/a/files?path=/").status, admin.ask("/v1/join-tokens", b"{}").status] == [
        403, 200, 403, 403, 401]


def test_a_token_that_is_not_exactly_right_lets_nobody_in(company, provider):
    stranger = rsa.generate_private_key(65537, 2048)
    lies = [
        ({"iss": "https://other.example.com"}, None, "another issuer"), ({"aud": "other"}, None, "another client"),
        ({"aud": [CLIENT_ID, "other"]}, None, "another client"), ({"azp": "other"}, None, "another client"),
        ({"nonce": "old"}, None, "another sign-in"), ({"nonce": None}, None, "another sign-in"),
        ({"exp": time.time() - 600}, None, "not valid now"), ({"exp": None}, None, "not valid now"),
        ({"sub": None}, None, "names nobody"), ({"groups": ["staff"]}, None, "ada@example.com is in no group"),
        ({"groups": None}, None, 'no claim "groups"'), ({"groups": None, "sub": "u-2"}, None, "somebody else"),
        ({}, lambda claims: jwt.encode(claims, None, "none"), 'signed with "none"'),
        ({}, lambda claims: jwt.encode(claims, "shared" * 8, "HS256"), 'signed with "HS256"'),
        ({}, lambda claims: jwt.encode(claims, stranger, "RS256"), "not signed by any"),
        ({}, lambda claims: "a.b", "not a plain signed JWT"),
    ]

    for claims, sign, words in lies:
        provider.be_honest()
        provider.claims, provider.sign = claims, sign or provider.sign
        assert words in Visitor(company).sign_in()
    assert "did not begin in this browser" in Visitor(company).sign_in("/sign-in/callback?code=a&state=b")


def test_a_persons_session_ends_with_its_time_or_its_rules(company):
    first, second = Visitor(company), Visitor(company)
    first.sign_in()
    company.restart()
    assert first.ask("/v1/status").status == 200

    company.change_sign_in(roles={"security": "operator"}, session_lifetime="2s")
    company.restart()
    assert b"rules for signing in have changed" in first.ask("/v1/status").read()
    assert second.sign_in()["role"] == "operator"
    until(lambda: b"your session ran out" in second.ask("/v1/status").read())


def test_a_provider_that_is_away_or_untrusted_is_named_and_tokens_still_work(company):
    company.change_sign_in(ca_file=None)
    company.restart()

    assert "cannot sign in with the identity provider: cannot reach" in Visitor(company).sign_in()
    assert "ca_file" in company.command("--check").stdout
    company.refit("status")


@pytest.mark.parametrize("settings, words", [
    ({"issuer": "http://login.example.com"}, "must be an https URL"), ({"roles": {"a": "runner"}}, "viewer, operator or admin"),
    ({"roles": {}}, "some group a role"), ({"dashboard_url": "https://a.example.com/b"}, "dashboard_url"),
    ({"client_secret_file": "absent"}, "cannot be used"), ({"isuer": "x"}, "not a known key")])
def test_bad_settings_are_refused(company, settings, words):
    company.change_sign_in(**settings)

    assert words in company.command("--check", status=2).stderr


def test_a_renewed_certificate_is_served_without_a_restart_and_a_broken_one_is_not(company, authority):
    def serial():
        context = ssl.create_default_context(cafile=authority.path)
        with context.wrap_socket(socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(company.public).port)),
                                 server_hostname="localhost") as connection:
            return connection.getpeercert()["serialNumber"]

    first = serial()
    _, key = authority.sign("dashboard")
    second = until(lambda: (number := serial()) != first and number)

    key.write_bytes(authority.sign("another")[1].read_bytes())
    until(lambda: "keeping the certificate" in company.log())
    assert serial() == second and "do not match" in company.command("--check", status=1).stdout
    company.refit("status")


def test_a_tokens_session_only_reads_and_says_why_it_ended(coordinator, browser):
    token = coordinator.call("POST", "/v1/tokens", {"name": "wall", "role": "admin"})["token"]
    browser.sign_in(coordinator.url, "nonsense")
    assert "Authorization" not in browser.await_text("That is not a whole Refit token")
    browser.sign_in(coordinator.url, token)
    browser.await_text("wall, as viewer")

    visible = browser.script("return document.cookie + JSON.stringify([localStorage, sessionStorage])")
    assert visible.startswith("__Host-refit-latch=") and ";" not in visible and visible.endswith("[{},{}]")
    assert browser.script("return fetch('/v1/channels', {method: 'POST', body: '{}'}).then(r => r.status)") == 401

    browser.go("/rollouts", "There has been no rollout")
    coordinator.refit("token", "revoke", "wall")
    assert "rollout" not in browser.await_text("signed out, because the token that you signed in with was revoked")


def test_signing_out_needs_no_coordinator(coordinator, browser):
    browser.sign_in(coordinator.url, coordinator.token)
    browser.await_text("No sandbox has run")

    coordinator.kill()
    browser.find("#sign-out").click()
    browser.await_text("API token")
    coordinator.start()

    browser.script("document.cookie = '__Host-refit-latch=guess; Path=/; Secure'")
    assert browser.script("return fetch('/v1/status').then(r => r.status)") == 401
