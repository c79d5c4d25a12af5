"""The broker beside nginx as a TLS-to-TLS proxy that sets a header. A namespace stands in for the guest.

Refit's side is the whole product: the filter, the broker, a task's token, and a money budget under which every request
is estimated, reserved, metered and scrubbed.
"""
import json
import os
import re
import statistics

from tests.bench.guest import GATEWAY, plug_guest, replace_guest
from tests.bench.results import report
from tests.e2e.brokered import HOST, PRICE, KeyedSandbox, brokering_fleet
from tests.e2e.harness import until
from tests.e2e.outside import PROVIDER, SERVER

ROUNDS, SECONDS, SAMPLES = 21, 2, 100
FAST_HOST = "www.example.com"
BODY = {"model": "model-1", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi " * 300}]}

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 1000; }}
http {{
    access_log off; client_body_temp_path .; proxy_temp_path .; keepalive_requests 10000000; client_body_buffer_size 64k;
    ssl_protocols TLSv1.3; ssl_certificate proxy.crt; ssl_certificate_key proxy.key;
    proxy_http_version 1.1; proxy_buffering off; proxy_ssl_protocols TLSv1.3; proxy_ssl_name $host;
    proxy_ssl_verify on; proxy_ssl_trusted_certificate outside/site.crt;
    proxy_set_header Host $host; proxy_set_header Connection ""; proxy_set_header X-Api-Key {key};
    upstream fast {{ server {fast}:443; keepalive 128; keepalive_requests 10000000; }}
    upstream models {{ server {models}:443; keepalive 128; keepalive_requests 10000000; }}
    server {{ listen {listen}:443 ssl; server_name {fast_host}; location / {{ proxy_pass https://fast; }} }}
    server {{ listen {listen}:443 ssl; server_name {models_host}; location / {{ proxy_pass https://models; }} }}
}}
"""

# Prints the median seconds to the first event: on a connection that is open, and with the connecting and the handshake.
FIRST_EVENT = f"""
import http.client, socket, ssl, statistics, sys, time
address, token = sys.argv[1:]
context = ssl.create_default_context(cafile="trusted.crt")
def connect():
    connection, plain = http.client.HTTPSConnection("{HOST}", context=context), socket.create_connection((address, 443))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sock = context.wrap_socket(plain, server_hostname="{HOST}")
    return connection
def measure(connection):
    start = time.perf_counter()
    connection = connection or connect()
    connection.request("POST", "/v1/messages?pause", {json.dumps({**BODY, "stream": True}).encode()}, {{"x-api-key": token}})
    reply = connection.getresponse()
    assert reply.readline() == b"event: message_start\\n" and reply.readline().endswith(b"}}\\n")
    seconds = time.perf_counter() - start
    assert b"message_stop" in reply.read()
    return seconds
for connection in [connect(), None]:
    print(statistics.median(measure(connection) for _ in range({SAMPLES})))
"""


def requests_per_second(guest, addresses, token):
    output = guest.run("unshare", "--mount", "sh", "-c", 'echo "$0" >hosts && mount --bind hosts /etc/hosts && exec "$@"',
                       f"{addresses[FAST_HOST]} {FAST_HOST}", "wrk", "-t1", "-c32", f"-d{SECONDS}", "-s", "post.lua",
                       "-H", f"x-api-key: {token}", f"https://{FAST_HOST}/v1/messages")
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return [float(re.search(r"Requests/sec: +([\d.]+)", output)[1])]


def first_event_ms(guest, addresses, token):
    return [1000 * float(line) for line in guest.run("/usr/bin/python3", "-c", FIRST_EVENT, addresses[HOST], token).split()]


def start_peer(fleet, guest, key):
    guest.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-out", "proxy.crt",
              "-keyout", "proxy.key", "-subj", "/CN=proxy", "-addext", "subjectAltName=DNS:*.example.com")
    (fleet.folder / "nginx.conf").write_text(NGINX.format(key=key, fast=SERVER, models=PROVIDER, listen=GATEWAY,
                                                          fast_host=FAST_HOST, models_host=HOST))
    guest.start("nsenter", "--net=/proc/1/ns/net", "nginx", "-p", fleet.folder, "-c", "nginx.conf", "-e", "stderr")
    until(lambda: GATEWAY in guest.run("nsenter", "--net=/proc/1/ns/net", "ss", "-Hltn"))


def main(fleet):
    folder = fleet.folder
    fleet.coordinator.call("PUT", "/v1/policies/default", {"allow": ["*.example.com"], "connections_per_second": 10**6})
    (folder / "post.lua").write_text(f"wrk.method = 'POST'; wrk.body = '{json.dumps(BODY)}'")

    keyed_sandbox = KeyedSandbox(fleet, f"--host={FAST_HOST}", f"--price={PRICE}", budget={"money": 10**7})
    fleet.refit("sandbox", "exec", "--detach", keyed_sandbox.name, "--", "sh", "-c", "echo $KEY >/t; mv /t /token; sleep 3000")
    token = keyed_sandbox.shell("until [ -e /token ]; do sleep 1; done; cat /token").strip()
    stand_ins = {name: re.search(r"28\.0\.[\d.]+", keyed_sandbox.shell(f"nslookup -type=a {name}"))[0]
                 for name in [HOST, FAST_HOST]}

    with replace_guest(folder, fleet.agent) as ours, plug_guest(folder, 1) as theirs:
        start_peer(fleet, theirs, keyed_sandbox.key)
        (folder / "trusted.crt").write_text((folder / "proxy.crt").read_text() + keyed_sandbox.shell("cat /run/refit/ca.crt"))
        rounds = [[value for measure in [requests_per_second, first_event_ms]
                   for pair in zip(measure(theirs, dict.fromkeys(stand_ins, GATEWAY), token), measure(ours, stand_ins, token))
                   for value in pair] for _ in range(ROUNDS)]

    assert keyed_sandbox.spent()["money"] > 0
    medians = [statistics.median(column) for column in zip(*rounds)]
    rows, figures = [["", "NGINX", "REFIT"]], {}
    for (key, label), peer, refit in zip([("requests_ratio", "requests/s"), ("first_event_ratio", "ms to the first event"),
                                          ("first_event_new_connection_ratio", "the same, on a new connection")],
                                         medians[::2], medians[1::2]):
        rows.append([label, f"{peer:.5g}", f"{refit:.5g}"])
        figures[key] = round(refit / peer, 3)
    ratios = sorted(each[1] / each[0] for each in rounds)
    rows.append(["requests_ratio, by round", "", f"{ratios[0]:.2f} to {ratios[-1]:.2f}"])
    report("broker", rows, figures)


if __name__ == "__main__":
    assert os.environ.get("REFIT_TEST_ISOLATED"), "this needs root or sudo, for a network namespace of its own"
    with brokering_fleet() as started:
        main(started)
