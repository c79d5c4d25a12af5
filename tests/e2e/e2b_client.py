"""E2B's protocol, with no SDK."""
import base64
import contextlib
import hashlib
import http.client
import json
import struct
import urllib.parse

from tests.e2e.attached import dial_preview


class Client:
    def __init__(self, edge, key):
        self.edge, self.key = edge, key

    def send(self, method, path, body=None, host=None, **headers):
        """With a host it uses TLS, and else plain HTTP."""
        connection = http.client.HTTPConnection(host or "127.0.0.1", self.edge.preview_port, timeout=120)
        if host:
            connection.sock = dial_preview(f"https://{host}:{self.edge.preview_port}")
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           {"Connection": "close", **{name.replace("_", "-"): value for name, value in headers.items()}})
        return connection.getresponse()

    def ask(self, *arguments, **options):
        with contextlib.closing(self.send(*arguments, **options)) as reply:
            body = reply.read()
        return reply.status, json.loads(body) if body and reply.getheader("Content-Type") == "application/json" else body

    def control(self, method, path, body=None):
        return self.ask(method, path, body, X_API_Key=self.key)

    def create(self, **request):
        status, sandbox = self.control("POST", "/sandboxes", {"templateID": "default", "timeout": 600, **request})
        assert status == 201, sandbox
        return Sandbox(self, sandbox)


class Sandbox:
    def __init__(self, client, described):
        self.client, self.described, self.id = client, described, described["sandboxID"]
        self.headers = {"E2b_Sandbox_Id": self.id, "X_Access_Token": described["envdAccessToken"]}

    def control(self, method, suffix="", body=None):
        return self.client.control(method, f"/sandboxes/{self.id}{suffix}", body)

    def ask(self, *arguments, **headers):
        return self.client.ask(*arguments, **self.headers | headers)

    def call(self, name, **message):
        service = "process.Process" if name in ("List", "Update", "SendInput", "CloseStdin", "SendSignal") \
            else "filesystem.Filesystem"
        return self.ask("POST", f"/{service}/{name}", message, Content_Type="application/json")

    def stream(self, path, /, **message):
        """Each message but the keep-alives. The last is the stream's end."""
        text = json.dumps(message).encode()
        with contextlib.closing(self.client.send("POST", path, struct.pack(">BI", 0, len(text)) + text, **self.headers,
                                                 Content_Type="application/connect+json")) as reply:
            while head := reply.read(5):
                message = json.loads(reply.read(struct.unpack(">BI", head)[1]))
                if "keepalive" not in (message := message.get("event", message)):
                    yield message

    def start(self, script, **request):
        return self.stream("/process.Process/Start", process={"cmd": "sh", "args": ["-c", script]}, **request)

    def run(self, script):
        return outcome(self.start(script, stdin=False))

    def feed(self, pid, data):
        return self.call("SendInput", process={"pid": pid}, input={"stdin": base64.b64encode(data).decode()})

    def signed_url(self, path, operation, expiry=None):
        parts = [path, operation, "", self.headers["X_Access_Token"], *[str(expiry)] * bool(expiry)]
        signature = "v1_" + base64.b64encode(hashlib.sha256(":".join(parts).encode()).digest()).decode().rstrip("=")
        return "/files?" + urllib.parse.urlencode({"path": path, "signature": signature,
                                                   **({"signature_expiration": expiry} if expiry else {})})


def output_of(event):
    return b"".join(map(base64.b64decode, event.get("data", {}).values()))


def outcome(events):
    """All of its output, and its exit status."""
    *events, last = events
    assert last == {}, last
    return b"".join(map(output_of, events)), events[-1]["end"]["exitCode"]


def form(*files):
    parts = [b'--edge\r\nContent-Disposition: form-data; name="file"; filename="%s"\r\n\r\n%s\r\n' % (name.encode(), data)
             for name, data in files]
    return b"".join(parts) + b"--edge--\r\n"
