"""A stand-in for the outside services: Anthropic-style and OpenAI-style model APIs, git over HTTP, and servers that
misbehave. It runs in its folder, takes the keys in the file `keys`, and writes each request to requests.log."""
import base64
import gzip
import hashlib
import http.server
import json
import os
import pathlib
import ssl
import subprocess
import sys
import time
import urllib.parse

INPUT, OUTPUT, CACHE_WRITE, CACHE_READ = 20, 10, 4, 8


def fingerprint(key):
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def messages(model):
    usage = {"input_tokens": INPUT, "cache_creation_input_tokens": CACHE_WRITE, "cache_read_input_tokens": CACHE_READ}
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "stop_reason": "end_turn",
             "content": [{"type": "text", "text": "Hello there"}], "usage": {**usage, "output_tokens": OUTPUT}}
    return whole, [
        {"type": "message_start", "message": {**whole, "content": [], "usage": {**usage, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}
          for text in ["Hello", " there"]),
        {"type": "content_block_stop", "index": 0},
        *({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": count}}
          for count in [OUTPUT // 2, OUTPUT]),
        {"type": "message_stop"}]


def chat(model):
    head = {"id": "chat_1", "model": model, "created": 1}
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "prompt_tokens_details": {"cached_tokens": CACHE_READ}}
    return {**head, "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello there"}}], "usage": usage}, [
        *({**head, "choices": [{"index": 0, "delta": {"content": text}}], "usage": None} for text in ["Hello", " there"]),
        {**head, "choices": [], "usage": usage}, "[DONE]"]


def responses(model):
    whole = {"id": "resp_1", "model": model, "output": [],
             "usage": {"input_tokens": INPUT, "output_tokens": OUTPUT, "input_tokens_details": {"cached_tokens": CACHE_READ}}}
    return whole, [{"type": "response.created", "response": {**whole, "usage": None}},
                   *({"type": "response.output_text.delta", "delta": text} for text in ["Hello", " there"]),
                   {"type": "response.completed", "response": whole}]


MODEL_APIS = {"/v1/messages": messages, "/v1/chat/completions": chat, "/v1/responses": responses}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, query = "HTTP/1.1", True, {}

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def find_key(self):
        scheme, _, rest = self.headers.get("Authorization", "").partition(" ")
        return self.headers.get("X-Api-Key") or (base64.b64decode(rest).decode().split(":")[1] if scheme == "Basic" else rest)

    def answer(self, pieces, status=200, **headers):
        """Bytes go with a length, and anything else as one chunk for each item."""
        if "gzip" in self.query:
            pieces = gzip.compress(pieces if isinstance(pieces, bytes) else b"".join(pieces))
            headers["Content_Encoding"] = "gzip"
        is_whole = isinstance(pieces, bytes)
        self.send_response(status)
        headers |= {"Content_Length": len(pieces)} if is_whole else {"Transfer_Encoding": "chunked"}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        for piece in [] if is_whole else pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"" if self.command == "HEAD" else pieces if is_whole else b"0\r\n\r\n")

    def await_gate(self):
        """With ?gate=NAME, the reply stalls until that file exists. ?pause stalls it as a model does."""
        time.sleep(0.001 if "pause" in self.query else 0)
        for _ in range(6000):
            if "gate" not in self.query or os.path.exists(self.query["gate"]):
                return
            time.sleep(0.02)

    def stream(self, events):
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.await_gate()

    def serve_model(self, api, body):
        """?usage adds to the usage of a whole reply, and ?fail ends a stream with an error before any output."""
        request = json.loads(body)
        whole, events = api(request["model"])
        if "usage" in self.query:
            whole["usage"] |= json.loads(base64.urlsafe_b64decode(self.query["usage"]))
        if "fail" in self.query:
            events = [events[0], {"type": "error", "error": {"type": "overloaded_error"}}]
        if request.get("stream"):
            return self.answer(self.stream(events), Content_Type="text/event-stream")
        self.await_gate()
        self.answer(json.dumps(whole).encode(), Content_Type="application/json")

    def serve_git(self, url, body):
        head, _, reply = subprocess.run(["git", "http-backend"], input=body, stdout=subprocess.PIPE, check=True, env={
            "GIT_PROJECT_ROOT": os.getcwd(), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "someone", "PATH_INFO": url.path,
            "QUERY_STRING": url.query, "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""), "PATH": os.environ["PATH"],
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}).stdout.partition(b"\r\n\r\n")
        self.answer(reply, **dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def serve(self):
        if self.path == "/early":
            return self.answer(iter([b"too large"]), 413)
        url, body, key = urllib.parse.urlsplit(self.path), self.read_body(), self.find_key()
        self.query = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        with open("requests.log", "ab", buffering=0) as log:
            log.write(json.dumps({"method": self.command, "target": self.path, "key": key, "headers": dict(self.headers),
                                  "body": body[:1000].decode("latin-1"), "port": self.client_address[1]}).encode() + b"\n")

        if key not in pathlib.Path("keys").read_text().split():
            self.answer(b"who?\n", 401, WWW_Authenticate='Basic realm="x"')
        elif "drop" in self.query:
            self.close_connection = True
        elif "coding" in self.query:
            self.answer(gzip.compress(key.encode())[:int(self.query["size"])], Content_Encoding=self.query["coding"])
        elif url.path in MODEL_APIS:
            self.serve_model(MODEL_APIS[url.path], body)
        elif url.path.endswith(("/count_tokens", "/input_tokens")) and "counts" in self.query:
            self.answer(json.dumps({"input_tokens": INPUT + CACHE_WRITE + CACHE_READ}).encode())
        elif ".git/" in url.path:
            self.serve_git(url, body)
        elif url.path == "/echo":
            text = f"<{key}> {[base64.b64encode(b'x' * n + key.encode() + b'yz').decode() for n in range(3)]}".encode()
            self.answer((bytes([byte]) for byte in text) if "split" in self.query else text, 400, X_Got=key)
        elif url.path == "/redirect":
            self.answer(b"", 302, Location=self.query["to"])
        elif url.path == "/zeros":
            self.answer(bytes(2**16) for _ in range(16 * int(self.query["mib"])))
        elif url.path == "/digest":
            self.answer(hashlib.sha256(body).hexdigest().encode())
        else:
            self.answer(f"{fingerprint(key)}\n".encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = do_TRACE = serve


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        self.socket.bind(self.server_address)

    def finish_request(self, request, address):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("site.crt", "site.key")
        with context.wrap_socket(request, server_side=True) as secured:
            self.RequestHandlerClass(secured, address, self)


if __name__ == "__main__":
    Server((sys.argv[1], 443), Handler).serve_forever()
