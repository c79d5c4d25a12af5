"""The world beyond a node: real servers in a network namespace that has no route out."""
import contextlib
import json
import os
import pathlib
import subprocess

from tests.e2e.harness import until
from tests.e2e.provider import messages

HOST, SERVER, SECOND_SERVER, PRIVATE_SERVER = "192.0.2.1", "192.0.2.2", "192.0.2.3", "10.99.0.2"
PROVIDER, HTTP2_FRONT = "192.0.2.4", "192.0.2.5"

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
worker_rlimit_nofile 16000;
events { worker_connections 15000; }
http {
    log_format hosts '$host $request_uri'; access_log access.log hosts;
    client_body_temp_path .; client_max_body_size 0; sendfile on; keepalive_timeout 600; keepalive_requests 1000000;
    server {
        listen 80 backlog=4096; listen 192.0.2.2:443 ssl; listen 192.0.2.3:443 ssl; listen 10.99.0.2:443 ssl;
        ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate site.crt; ssl_certificate_key site.key; root site;
        location = / { return 200 "$host\\n"; }
        location = /v1/messages { access_log off; default_type application/json; return 200 'MESSAGE'; }
        location = /quiet { access_log off; return 200 "ok\\n"; }
    }
    server {
        listen 192.0.2.5:443 ssl http2; ssl_certificate site.crt; ssl_certificate_key site.key;
        proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off; add_header X-Spoke $server_protocol always;
        location / { proxy_pass https://192.0.2.4; }
    }
}
"""

# It speaks first, echoes, and after the client's half-close says how much it got.
TALKER = """
import socketserver
class Talker(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"hello\\n")
        total = 0
        while data := self.request.recv(65536):
            total += len(data)
            self.request.sendall(data)
        self.request.sendall(b"got %d\\n" % total)
socketserver.ThreadingTCPServer(("", 22), Talker).serve_forever()
"""


def ip(commands, *prefix):
    subprocess.run([*prefix, "ip", "-batch", "-"], input=commands, text=True, check=True)


class Namespace(contextlib.ExitStack):
    """It lasts, with all that was started in it, until it is closed."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.prefix = folder, []
        self.pid = self.start("unshare", "--net", "sleep", "infinity").pid
        until(lambda: os.readlink(f"/proc/{self.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        self.prefix = entering(self.pid)

    def start(self, *command, **options):
        process = self.enter_context(subprocess.Popen([*self.prefix, *map(str, command)], cwd=self.folder, **options))
        self.callback(process.kill)
        return process

    def run(self, *command):
        return subprocess.run([*self.prefix, *map(str, command)], cwd=self.folder, check=True, stdout=subprocess.PIPE,
                              text=True).stdout

    def await_port(self, port):
        until(lambda: self.run("ss", "-Hltn", f"sport = {port}"))


def entering(pid):
    return ["nsenter", f"--net=/proc/{pid}/ns/net"]


class Outside(Namespace):
    def __init__(self, folder):
        (folder / "site").mkdir(parents=True)
        super().__init__(folder)
        ip(f"link add outside type veth peer name eth0 netns {self.pid}\nlink set outside up\n"
           f"address add {HOST}/24 dev outside\naddress add 10.99.0.1/24 dev outside")
        self.callback(ip, "link delete outside")
        ip("link set lo up\nlink set eth0 up\n" + "".join(
            f"address add {address}/24 dev eth0\n"
            for address in [SERVER, SECOND_SERVER, PRIVATE_SERVER, PROVIDER, HTTP2_FRONT]),
           *self.prefix)

        self.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "site.key", "-out", "site.crt",
                 "-subj", "/CN=example", "-addext", "subjectAltName=DNS:*.example.com")
        (folder / "nginx.conf").write_text(NGINX.replace("MESSAGE", json.dumps(messages("model-1")[0])))
        self.start("nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")
        self.start("/usr/bin/python3", "-c", TALKER, stderr=subprocess.DEVNULL)
        self.start("dnsmasq", "-d", "--conf-file=", "--no-resolv", "--no-hosts", "--log-queries", "--local-ttl=1",
                   f"--log-facility={folder}/dns.log", "--local=/#/", f"--address=/example.com/{SERVER}",
                   f"--host-record=second.example.com,{SECOND_SERVER}", f"--host-record=edge.example.net,{SERVER}",
                   "--cname=alias.example.org,edge.example.net", f"--host-record=private.example.com,{PRIVATE_SERVER}",
                   f"--host-record=node.example.com,{HOST}", "--host-record=loopback.example.com,127.0.0.1",
                   f"--host-record=models.example.com,{PROVIDER}", f"--host-record=h2.example.com,{HTTP2_FRONT}",
                   stderr=subprocess.DEVNULL)
        for port in [22, 53, 443]:
            self.await_port(port)

    def log(self, name):
        return pathlib.Path(self.folder, f"{name}.log").read_text()
