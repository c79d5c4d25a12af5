"""What real coding agents need of the broker and the filter. tests/agents runs the agents themselves."""
import base64
import json
import time

import pytest

from tests.e2e.brokered import CURL, HOST, URL, refusal
from tests.e2e.harness import until
from tests.e2e.provider import fingerprint

OPUS = "--price=model-*,input=5,output=25,cache_write=6.25,cache_read=0.5,context=200000"
SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": 8}


def ask(box, query="", path="/v1/messages", arguments="", **request):
    body = {"model": "model-1", "max_tokens": 128000, **request, "messages": request.get("messages", [])}
    return box.curl(f"{path}?{query}", f"--data-binary @- {arguments}", input=json.dumps(body), status=None)


def kinds(box):
    return [event["kind"] for event in box.fleet.get("/v1/events?after=0")["events"] if event["subject"] == box.name]


def test_a_token_lasts_while_a_process_of_its_task_does_also_across_a_pause(keyed_sandbox):
    box = keyed_sandbox("--free")
    token = box.shell("echo $KEY; setsid sleep 9999 >/dev/null 2>&1 &").strip()

    def use():
        return box.shell(f"KEY={token}; {CURL} {URL}/")

    assert use() == f"{fingerprint(box.key)}\n" and box.fleet.get(f"/v1/secrets/{box.name}")["token_seconds"] is None
    box.fleet.refit("sandbox", "pause", box.name)
    box.fleet.refit("sandbox", "resume", box.name)
    box.await_key()
    assert use() == f"{fingerprint(box.key)}\n"

    [task] = box.fleet.json("sandbox", "tasks", box.name)["tasks"]
    box.fleet.refit("sandbox", "kill", box.name, task["task"])
    until(lambda: "task has ended" in use())


@pytest.mark.slow
def test_a_pause_does_not_use_up_the_timeout_of_a_tasks_token(keyed_sandbox):
    box = keyed_sandbox("--free")
    started = time.monotonic()
    box.fleet.refit("sandbox", "exec", box.name, "--detach", "--timeout=20s", "--", "sh", "-c", "echo $KEY >/token; sleep 9999")
    box.fleet.refit("sandbox", "pause", box.name)

    until(lambda: time.monotonic() > started + 26)
    box.fleet.refit("sandbox", "resume", box.name)

    box.await_key()
    assert box.shell(f"KEY=$(cat /token); {CURL} {URL}/") == f"{fingerprint(box.key)}\n"


def test_a_fork_has_its_own_tokens_and_budget_and_the_originals_raise_no_alarm(keyed_sandbox):
    box = keyed_sandbox("--free", budget={"requests": 2})
    token, path = box.shell(f"echo $KEY $KEY_FILE; {CURL} {URL}/ >/dev/null; sleep 9999 >/dev/null 2>&1 &").split()
    address = box.shell(f"getent hosts other.example.com {HOST} | tail -n 1").split()[0]
    box.await_spent(1)

    box.fleet.refit("sandbox", "fork", box.name, "copy")
    try:
        assert "forked from" in refusal(box.fleet.shell("copy", f"KEY={token}; {CURL} {URL}/"))["message"]
        assert box.fleet.shell("copy", f"KEY=$(cat {path}); {CURL} --resolve {HOST}:443:{address} {URL}/ {URL}/"
                               ).split() == [fingerprint(box.key)] * 2
        until(lambda: box.fleet.sandbox("copy")["spent"]["requests"] == 2)
        assert box.spent()["requests"] == 1 and box.fleet.get("/v1/alarms")["alarms"] == []
    finally:
        box.fleet.refit("sandbox", "rm", "copy")


def test_a_checkpoint_waits_for_a_brokered_request_and_resets_other_connections(keyed_sandbox, brokering):
    box = keyed_sandbox("--free")
    box.shell(f"""python3 -c "import socket; s = socket.create_connection(('www.example.com', 80))
s.sendall(b'GET / HTTP/1.1\\r\\nHost: www.example.com\\r\\n\\r\\n')
s.recv(999); print('open', flush=True); s.recv(1)" >/other 2>&1 &
                  {CURL} -d '{{"model": "m"}}' '{URL}/v1/messages?gate={box.name}' >/answer 2>&1 &""")
    until(lambda: box.sent() and "open" in box.shell("cat /other"))

    brokering.refit("sandbox", "pause", box.name, "--no-wait")
    until(lambda: f"{box.name} is settling" in brokering.agent.log())
    assert f"{box.name} is saving" not in brokering.agent.log()
    brokering.provider.open_gate(box.name)
    brokering.await_state(box.name, "paused")
    brokering.refit("sandbox", "resume", box.name)

    until(lambda: "Hello there" in box.shell("cat /answer") and "ConnectionResetError" in box.shell("cat /other"), 30)


def test_nearly_all_of_a_budget_can_be_used_and_its_end_is_an_event(keyed_sandbox):
    box = keyed_sandbox(OPUS, budget={"money": 0.05})
    thinking, long = {"type": "enabled", "budget_tokens": 31999}, [{"role": "user", "content": "x" * 100_000}]

    assert "Hello there" in ask(box, thinking=thinking)
    sent = json.loads(box.sent()[-1]["body"])
    assert 1900 < sent["max_tokens"] < 2000 and 1024 <= sent["thinking"]["budget_tokens"] < sent["max_tokens"]

    assert "Hello there" in ask(box, "counts", messages=long)
    assert [request["target"] for request in box.sent()[-2:]] == ["/v1/messages/count_tokens?counts", "/v1/messages?counts"]
    assert "max_tokens" not in box.sent()[-2]["body"] and kinds(box) == []

    for _ in range(2):
        assert refusal(ask(box, messages=long))["type"] == "refit_budget_exceeded"
    assert until(lambda: kinds(box)) == ["budget-spent"]


def test_a_request_that_is_counted_and_then_refused_still_uses_up_a_request(keyed_sandbox):
    box = keyed_sandbox(OPUS, budget={"money": 0.01, "requests": 2})

    for _ in range(4):
        assert refusal(ask(box, messages=[{"role": "user", "content": "x" * 100_000}]))["type"] == "refit_budget_exceeded"

    assert len(box.sent()) == 2 and box.await_spent(2)["money"] == 0


def test_an_interrupted_stream_is_charged_for_its_time_and_not_for_its_limit(keyed_sandbox):
    box = keyed_sandbox(OPUS, budget={"money": 5})

    request = json.dumps({"model": "model-1", "max_tokens": 128000, "stream": True})
    box.shell(f"""{CURL} --no-buffer -d '{request}' '{URL}/v1/messages?gate=never' >/stream &
                  until grep -qs message_start /stream; do sleep 0.1; done; sleep 2; kill $!""")

    spent = until(lambda: (spent := box.spent())["money"] and spent)
    assert 25 * 500 * 2 / 10**6 < spent["money"] < 1 and spent["estimated"]
    assert "Hello there" in ask(box)


def test_a_web_search_is_priced_and_a_refusal_names_its_tool(keyed_sandbox):
    unpriced, box = keyed_sandbox(OPUS, budget={"money": 5}), keyed_sandbox(f"{OPUS},web_search=0.01", budget={"money": 5})
    usage = base64.urlsafe_b64encode(b'{"server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0}}').decode()

    assert '"web_search"' in refusal(ask(unpriced, tools=[SEARCH]))["message"]
    assert '"tool_search"' in refusal(ask(box, tools=[{"execution": "server", "type": "tool_search"}]))["message"]
    assert "Hello there" in ask(unpriced, tools=[{"execution": "client", "type": "tool_search"}])

    assert "Hello there" in ask(box, f"usage={usage}", tools=[SEARCH])
    assert json.loads(box.sent()[-1]["body"])["tools"][0]["max_uses"] == 2
    cost = 0.02 + (20 * 5 + 10 * 25 + 4 * 6.25 + 8 * 0.5) / 10**6
    assert box.await_money(cost) == pytest.approx(cost)


def test_a_websocket_gets_the_status_on_which_clients_fall_back(keyed_sandbox):
    box = keyed_sandbox("--free")

    assert box.curl("/", "-H 'Upgrade: websocket' -H 'Connection: Upgrade' -o /dev/null -w '%{http_code}'") == "426"


def test_the_tokens_of_two_secrets_are_both_filled_in(keyed_sandbox, brokering):
    box, second = keyed_sandbox("--free"), brokering.provider.mint()
    brokering.refit("secret", "set", "gateway", "--env=SECOND", f"--host={HOST}", "--header=x-gateway", "--free", input=second)
    brokering.refit("sandbox", "update", box.name, "--secret=gateway")

    until(lambda: box.curl("/", '-H "X-Gateway: $SECOND"') and box.sent()
          and box.sent()[-1]["headers"].get("X-Gateway") == second)


def test_a_scope_of_npm_can_be_allowed_and_nothing_climbs_out_of_it(keyed_sandbox):
    box = keyed_sandbox("--free", "--path=/@acme")

    assert [box.curl(path, "--path-as-is -o /dev/null -w '%{http_code}'") for path in [
        "/@acme%2fpkg", "/@acme%2Fpkg", "/@acme%2f..%2fother", "/@acme-other%2fpkg"]] == ["200", "200", "403", "403"]


def test_ssh_on_port_443_passes_only_by_a_rule_with_that_port(keyed_sandbox, brokering):
    box = keyed_sandbox("--free")
    script = """python3 -c "import socket; s = socket.create_connection(('ssh.example.com', 443))
s.sendall(b'SSH-2.0-test\\r\\n'); print(s.recv(12))" """

    assert "400" not in box.shell(script, status=None)
    brokering.coordinator.call("PUT", "/v1/policies/ssh", {"allow": ["ssh.example.com:443"]})
    brokering.refit("sandbox", "update", box.name, "--policy=ssh")

    # The server there is nginx, whose complaint shows that the greeting reached it.
    until(lambda: "HTTP/1.1 400" in box.shell(script, status=None))
