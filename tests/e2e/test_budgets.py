"""Spend limits, from real guests."""
import base64
import json
import os
import re

import pytest

from tests.e2e.brokered import CURL, HOST, PRICE, URL, refusal
from tests.e2e.harness import until
from tests.limits import limit, names_figure
from tests.places import TOP

# provider.py's usage at PRICE. Anthropic's input fields add up, and OpenAI's cached tokens are part of its input.
MESSAGE_COST, OPENAI_COST = 0.02 + 0.005 + 0.0008 + 0.02, 0.012 + 0.0008 + 0.02

PARALLEL = f"""
import collections, http.client, os, ssl, sys, threading
context, statuses, barrier = ssl.create_default_context(cafile="/run/refit/ca.crt"), [], threading.Barrier(100)
def ask(connection):
    barrier.wait()
    connection.request("POST", "/v1/messages", sys.argv[1], {{"x-api-key": os.environ["KEY"]}})
    statuses.append(connection.getresponse().status)
connections = [http.client.HTTPSConnection("{HOST}", context=context) for _ in range(100)]
threads = [connection.connect() or threading.Thread(target=ask, args=[connection]) for connection in connections]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(statuses.count(200), statuses.count(402))
"""


def body(**request):
    return json.dumps({"model": "model-1", "max_tokens": 50, **request})


def ask(guest, path="/v1/messages", arguments="", **request):
    return guest.curl(path, f"{arguments} -d '{body(**request)}'")


def test_money_is_metered_once_in_each_style_whole_streamed_or_compressed(keyed_sandbox):
    guest = keyed_sandbox(f"--price={PRICE}", budget={"money": 1000})
    total = count = 0

    for path, cost in [("/v1/messages", MESSAGE_COST), ("/v1/chat/completions", OPENAI_COST), ("/v1/responses", OPENAI_COST)]:
        for query, stream in [("", False), ("", True), ("?gzip", False), ("?gzip", True)]:
            assert "usage" in ask(guest, path + query, stream=stream, stream_options={"include_usage": True})
            total, count = total + cost, count + 1
        assert guest.await_money(total) == pytest.approx(total)


def test_under_a_money_budget_what_cannot_be_metered_is_refused(keyed_sandbox, brokering):
    guest = keyed_sandbox(f"--price={PRICE}", budget={"money": 1})

    for reply, words in [(ask(guest, model="other"), "no price"), (ask(guest, "/v1/batches"), "endpoint"),
                         (ask(guest, "/v1/chat/completions", stream=True), "include_usage"),
                         (ask(guest, tools=[{"type": "web_search_20250305"}]), "provider runs"),
                         (ask(guest, arguments="-H 'Content-Encoding: gzip'"), "compressed"),
                         (ask(guest, "/v1/chat/completions", max_tokens=1000, n=9), "budget of 1 (money)")]:
        assert words in refusal(reply)["message"]
    head = ask(guest, "/v1/chat/completions", arguments="-i", max_tokens=1000, n=9)
    assert head.startswith("HTTP/1.1 402") and "X-Should-Retry: false" in head and guest.sent() == []

    brokering.refit("sandbox", "update", guest.name, "--budget=money=none")
    assert "usage" in ask(guest, max_tokens=1000)
    assert guest.await_money(MESSAGE_COST) == pytest.approx(MESSAGE_COST)


def with_usage(path, usage):
    return f"{path}?usage={base64.urlsafe_b64encode(json.dumps(usage).encode()).decode()}"


def test_no_field_of_a_request_or_of_its_usage_escapes_the_budget(keyed_sandbox, brokering):
    guest = keyed_sandbox(f"--price={PRICE}", "--price=dear,input=10000,output=20000,max_output=50", budget={"money": 50})
    requests, found = 0, {}

    def cost(path, usage=None, **request):
        nonlocal requests
        before, requests = guest.spent()["money"], requests + 1
        ask(guest, with_usage(path, usage) if usage else path, **request)
        return round(guest.await_spent(requests)["money"] - before, 6)

    found["fallback"] = cost("/v1/messages", fallbacks=[{"model": "dear"}], usage={"iterations": [
        {"type": "message", "input_tokens": 20},
        {"type": "fallback_message", "model": "dear", "input_tokens": 100, "output_tokens": 10}]})
    found["cache write"] = cost("/v1/responses", max_output_tokens=50,
                                usage={"input_tokens_details": {"cache_write_tokens": 20}})
    found["error"] = cost("/v1/messages?fail", stream=True)
    found["is estimate"] = guest.spent().get("estimated")
    found["description"] = guest.curl("/v1/models/model-1.5", "-o /dev/null -w '%{http_code}'")
    for name, request in {
        "thread": {"thread": {"type": "continue", "previous_message_id": "msg_1"}},
        "compaction": {"context_management": {"edits": [{"type": "compact_20260112"}]}},
        "nested tool": {"model": "dear", "multi_agent": {"enabled": True}},
        "unknown": {"turbo": True},
    }.items():
        found[name] = json.loads(ask(guest, **request)).get("error", {}).get("type")

    assert found == {
        "fallback": 1.22, "cache write": 0.045, "error": 0.0278, "is estimate": False, "description": "200",
        "thread": "refit_budget_exceeded", "compaction": "refit_budget_exceeded", "nested tool": "refit_cannot_meter",
        "unknown": "refit_cannot_meter"}

    brokering.refit("secret", "set", guest.name, "--keep-value", "--free-field=turbo")
    until(lambda: "usage" in ask(guest, turbo=True))


def test_with_no_budget_a_long_context_and_a_stream_that_is_cut_short_are_counted(keyed_sandbox, brokering):
    guest = keyed_sandbox(f"--price={PRICE}")
    ask(guest, with_usage("/v1/responses", {"input_tokens": 300_000, "input_tokens_details": {}}))
    long = guest.await_spent(1)

    with guest.start("sh", "-c", f"{CURL} -N -d '{body(stream=True)}' '{URL}/v1/chat/completions?gate=never'") as curl:
        curl.stdout.readline()
        curl.terminate()
    cut = guest.await_spent(2)

    assert (long["money"], cut["money"] - long["money"]) == pytest.approx((600.03, len(body(stream=True)) * 0.001 + 5 * 0.002))
    assert (long["estimated"], cut["estimated"]) == (False, True)
    assert "estimate" in brokering.refit("sandbox", "show", guest.name).stdout


def test_no_example_in_the_docs_gives_one_price_to_several_models():
    models = [model for page in [TOP / "README.md", *(TOP / "docs").glob("*.md")]
              for model in re.findall(r"--price[ =]'?([^,\s]+),input=\d", page.read_text())]

    assert models and not [model for model in models if "*" in model]


def test_a_request_with_too_large_a_head_or_metered_body_is_refused_before_it_is_sent(keyed_sandbox):
    guest = keyed_sandbox(f"--price={PRICE}", budget={"money": 1000})

    for constant, kind, header in [
        ("GREETING_SIZE_MAX", "refit_bad_request", "Padding: " + "a" * limit("GREETING_SIZE_MAX")),
        ("METERED_BODY_SIZE_MAX", "refit_too_large", f"Content-Length: {limit('METERED_BODY_SIZE_MAX') + 1}"),
    ]:
        error = refusal(ask(guest, arguments=f"-H '{header}'"))
        assert error["type"] == kind and names_figure(error["message"], constant)
    assert not guest.sent()


@pytest.mark.parametrize("budget", [{"requests": 37}, {"money": 2}])
def test_a_hundred_parallel_requests_do_not_overshoot(keyed_sandbox, brokering, budget):
    guest = keyed_sandbox(f"--price={PRICE}", budget=budget, memory_mib=384)

    counts = brokering.refit("sandbox", "exec", guest.name, "--", "python3", "-c", PARALLEL, body()).stdout
    served, refused = map(int, counts.split())

    worst = 0.1 + (len(body()) + 64) * 0.00125
    assert served + refused == 100 and served == len(guest.sent()) == budget.get("requests", (2 - worst) // MESSAGE_COST + 1)
    assert guest.await_money(served * MESSAGE_COST) == pytest.approx(served * MESSAGE_COST)


def test_each_task_has_its_own_budget_and_bytes_are_cut_off(keyed_sandbox, brokering):
    guest = keyed_sandbox(task_budget={"requests": 2}, budget={"bytes": 3 * 2**20})

    for _ in range(2):
        assert guest.shell(f"{CURL} -w '%{{stderr}}%{{http_code}} ' '{URL}/[1-3]' 2>&1 >/dev/null") == "200 200 402 "

    upload = f"head -c 600000 /dev/zero | {CURL} --data-binary @- {URL}/zeros?mib=8 2>error | wc -c"
    assert 2 * 2**20 < int(guest.shell(upload)) <= 3 * 2**20 - 600000 and "timed out" not in guest.shell("cat error")
    assert "(bytes)" in refusal(guest.curl("/"))["message"]
    assert guest.await_spent(5)["bytes"] == 3 * 2**20


def test_a_request_whose_connection_is_dropped_is_sent_and_counted_once(keyed_sandbox):
    guest = keyed_sandbox(f"--price={PRICE}", budget={"money": 1})
    ask(guest)

    assert refusal(ask(guest, "/v1/messages?drop"))["type"] == "refit_upstream_failed"
    assert len(guest.sent()) == 2 and guest.await_spent(2)["money"] > MESSAGE_COST + 0.1


def test_a_disconnect_a_crash_and_a_reboot_refund_nothing(keyed_sandbox, brokering):
    guest = keyed_sandbox(f"--price={PRICE}", budget={"money": 0.6})
    stalled = f"{CURL} -N -d '{body(stream=True)}' '{URL}/v1/messages?gate=never'"

    with guest.start("sh", "-c", stalled) as curl:
        curl.stdout.readline()
        curl.terminate()
    after_disconnect = guest.await_spent(1)["money"]
    assert after_disconnect == pytest.approx(MESSAGE_COST - 0.02 + 0.1)

    with guest.start("sh", "-c", stalled) as curl:
        curl.stdout.readline()
        os.kill(brokering.agent.broker(), 9)
        brokering.agent.restart()
    after_crash = until(lambda: (money := guest.spent()["money"]) > after_disconnect and money)
    assert after_crash >= after_disconnect + 0.1 + 100 * 0.00125

    brokering.refit("sandbox", "reboot", guest.name)
    guest.await_key()
    assert refusal(ask(guest, max_tokens=100))["type"] == "refit_budget_exceeded"
    assert guest.spent()["money"] == after_crash


def test_a_damaged_ledger_stops_that_sandboxs_brokering_and_says_so(keyed_sandbox, brokering):
    guest = keyed_sandbox(budget={"requests": 5})
    guest.curl("/")
    guest.await_spent(1)

    brokering.agent.kill()
    (brokering.agent.state / f"agent/broker/{brokering.sandbox(guest.name)['id']}.ledger").write_bytes(b"")
    brokering.agent.start()

    until(lambda: "gets no brokering" in str(brokering.get(f"/v1/nodes/{brokering.agent.name}")["warnings"]))
    assert guest.curl("/", status=None) == "" and len(guest.sent()) == 1
