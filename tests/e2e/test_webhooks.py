"""Webhooks, sent to a receiver on loopback."""
import base64
import hmac
import http.server
import json
import os
import threading

import pytest

from tests.e2e.harness import run, until
from tests.e2e.test_backup import restored

KEY = os.urandom(32)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.answer(body)
        self.server.deliveries.append((status, self.headers, body))
        self.send_response(status)
        self.end_headers()


@pytest.fixture
def receiver(coordinator):
    def subscribe(**settings):
        (coordinator.folder / "hook.key").write_text(f"whsec_{base64.b64encode(KEY).decode()}\r\n")
        coordinator.configure(webhooks={"ops": {"url": f"http://127.0.0.1:{server.server_port}/hook", **settings}})
        coordinator.restart()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.deliveries, server.answer, server.subscribe = [], lambda body: 204, subscribe
        server.taken = lambda: [json.loads(body) for status, _, body in server.deliveries if status == 204]
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def raise_alarm(coordinator, subject, detail="it broke"):
    coordinator.call("POST", "/v1/alarms", {"kind": "autopilot-failed", "subject": subject, "detail": detail})


def test_events_are_signed_retried_in_order_and_kept_across_a_kill(coordinator, receiver):
    raise_alarm(coordinator, "from-before")
    receiver.answer = lambda body: 503
    receiver.subscribe(secret_file="hook.key")
    for subject in ["first", "second"]:
        raise_alarm(coordinator, subject)
    until(lambda: len(receiver.deliveries) >= 2)
    [failing] = coordinator.json("webhooks")["webhooks"]

    coordinator.kill()
    receiver.answer = lambda body: 204
    coordinator.start()

    until(lambda: coordinator.get("/v1/webhooks")["webhooks"][0]["backlog"] == 0)
    assert failing["backlog"] == 2 and "503" in failing["error"]
    assert [event["subject"] for event in receiver.taken()] == ["first", "second"]
    assert len({headers["webhook-id"] for _, headers, _ in receiver.deliveries}) == 2
    for _, headers, body in receiver.deliveries:
        mac = hmac.digest(KEY, f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body, "sha256")
        assert headers["webhook-signature"] == f"v1,{base64.b64encode(mac).decode()}"


def test_no_id_is_used_again_after_a_restore(coordinator, receiver, folder):
    receiver.subscribe(secret_file=str(coordinator.folder / "hook.key"))
    coordinator.refit("backup", folder / "backup")
    raise_alarm(coordinator, "before")
    until(receiver.taken)
    coordinator.kill()

    with restored(coordinator, folder / "backup", webhooks=coordinator.settings["webhooks"]) as fresh:
        raise_alarm(fresh, "after")
        until(lambda: receiver.taken()[-1]["subject"] == "after")

    assert len({headers["webhook-id"] for _, headers, _ in receiver.deliveries}) == len(receiver.deliveries)


def test_an_event_that_the_receiver_calls_malformed_does_not_block_the_rest(coordinator, receiver):
    receiver.answer = lambda body: 400 if b"poison" in body else 204
    receiver.subscribe(secret_file="hook.key")

    for subject in ["poison", "next"]:
        raise_alarm(coordinator, subject)

    assert [event["subject"] for event in until(receiver.taken)] == ["next"]
    assert coordinator.get("/v1/webhooks")["webhooks"][0]["dropped"] == 1


def test_slack_gets_text_that_can_mention_nobody(coordinator, receiver):
    receiver.subscribe(format="slack")

    raise_alarm(coordinator, "build", "<!channel> & <https://example.com|click>")

    assert "&lt;!channel&gt; &amp; &lt;https://example.com|click&gt;" in until(receiver.taken)[0]["text"]


@pytest.mark.parametrize("settings, words", [
    ({"url": "file:///etc/passwd", "format": "slack"}, "http"), ({"url": "https://example.com"}, "secret_file"),
    ({"url": "https://example.com", "secret_file": "config.yaml"}, "base64"),
    ({"url": "https://example.com", "format": "slack", "events": ["alarms"]}, "alarms"),
])
def test_a_bad_webhook_is_refused_at_start(coordinator, settings, words):
    coordinator.kill()
    coordinator.configure(webhooks={"ops": settings})

    assert words in run("refit-coordinator", "--config", coordinator.config, status=2).stderr
