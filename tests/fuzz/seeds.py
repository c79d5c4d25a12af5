"""Writes well-formed input for each target into FOLDER/TARGET, for the fuzzer to start from."""
import base64
import contextlib
import hashlib
import io
import json
import pathlib
import ssl
import sys
import tarfile

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.e2e import layers
from tests.e2e.e2b_client import form
from tests.e2e.records import FULL_CONTROL, commit, record
from tests.messages import compile_messages, link_messages

OLD, NEW, OWN, OTHERS = "1" * 64, "2" * 64, "a" * 16, "b" * 16


def greeting():
    hello = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, server_hostname="www.example.com")
        client.do_handshake()
    return [hello.read(), b"POST / HTTP/1.1\r\nHost: Example.com.:80\r\nContent-Length: 2\r\nUpgrade: x\r\n\r\nhi",
            b"PUT /a HTTP/1.1\r\nHost: example.com\r\nTransfer-Encoding: chunked\r\n\r\n", b"0;a=b\r\nTrailer: x\r\n\r\n"]


def broker():
    return greeting()[1:] + [
        b"GET /v1/%2e HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer rft-" + b"0" * 16 + b"-a-00000000-"
        + b"0" * 32 + b"\r\n\r\n",
        b'{"model": "m", "n": 2, "stream": true, "messages": [{"content": [{"type": "text"}]}]}',
        b'data: {"message": {"usage": {"input_tokens": 2}}}\n\ndata: {"usage": {"output_tokens": 3}}\n\n',
        b"HTTP/1.1 200 OK\r\nX: sk-0123456789\r\nContent-Length: 15\r\n\r\n<sk-0123456789>"]


def sign_in():
    key = ec.generate_private_key(ec.SECP256R1())
    token = jwt.encode({"iss": "https://login.example.com", "aud": ["refit"], "nonce": "n", "sub": "u", "exp": 1}, key, "ES256")
    return [f'{token}\n{{"keys": [{jwt.algorithms.ECAlgorithm.to_jwk(key.public_key())}]}}'.encode(),
            f"{OWN}.9.viewer.YQ.mac\nlatch".encode(), f"{OWN}.9.mac\nlatch".encode()]


def e2b():
    entry = {"name": "a", "path": "/a", "type": "link", "mode": 511, "target": {"path": "/b", "type": "file"},
             "modified": "2026-01-01T00:00:00Z", "attributes": {"e2b.a": "b"}}
    network = {"allowOut": ["*.example.com", "2001:db8::/32"], "denyOut": ["0.0.0.0/0"]}
    bodies = [
        {"templateID": "base", "timeout": 5, "autoPause": True, "autoResume": {"enabled": True}, "network": network}, network,
        {"process": {"cmd": "sh", "args": ["-c"], "envs": {"A": "b"}}, "pty": {"size": {"rows": 1, "cols": 2}}, "stdin": False},
        {"process": {"pid": 3}, "input": {"stdin": "YQ=="}, "signal": "SIGNAL_SIGKILL"},
        {"path": "a", "depth": 2, "source": "a", "destination": "b", "watcherId": OWN + "-entries"},
        {"entries": [entry], "change": "upload", "entry": entry, "tasks": [{"state": "kept", "arguments": ["a", "b"]}]},
    ]
    key = json.dumps({"token": f"refit_{'A' * 43}.{'A' * 43}", "sandbox": {}}).encode().hex()
    return [*(json.dumps(body).encode() for body in bodies), f"e2b_{key}".encode(), form(("a%22b", b"one"), ("c", b"")),
            b'multipart/form-data; boundary="a\\"b"', b"\0\0\0\0\2{}", b"a%2520b=c+d&e=f", f"80-{OWN}.key".encode()]


def zmtp():
    hello = b"\x04\xc8\x05HELLO\x01".ljust(82, b"\0") + bytes(range(120))
    return [(b"\xff" + bytes(8) + b"\x7f\x03\x01CURVE").ljust(64, b"\0") + hello,
            b"\x06" + (257).to_bytes(8, "big") + b"\x08INITIATE" + bytes(range(248)),
            b"\x02" + (40).to_bytes(8, "big") + b"\x07MESSAGE" + bytes(range(32))]


def preview():
    return [b"GET //a?b&refit_key=c HTTP/1.1\r\nHost: a.b\r\nCookie: a=b; __Host-refit-preview=c\r\nOrigin: null\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nSet-Cookie: a=b; Domain = localhost; Path=/\r\nConnection: keep-alive\r\n\r\nbody"]


def guest_channel():
    return [bytes.fromhex("00 0202 01 01 020a 01 00"), b"\0\xff" + b"x" * 254 + b"\1\0"]


def framed(*parts):
    return b"".join(len(data := part.SerializeToString()).to_bytes(2, "big") + data for part in parts)


def cargo():
    heritage = {"token_key": b"k" * 32, "seed_digest": OLD, "authority_digest": NEW, "certificates": [{}]}
    luggage = {"move": 1, "checkpoint": 1, "boot": OWN, "names": b"example.com\n", "rounds": {}, "clock_usec": 1,
               "account": {"boot": OWN, "tasks": [{"id": OTHERS}], "heritage": heritage},
               "ledger": {"sandbox": OWN, "ceiling": {"money": 1}}}
    parts = [{"kind": "BEGIN"}, {"kind": "DATA", "offset": 4096, "data": b"data"}, {"kind": "HOLE", "size": 4096},
             {"kind": "SYNC"}, {"kind": "LUGGAGE", "luggage": luggage}]
    return [framed(*(compile_messages()["relocation"].Cargo(session=1, sequence=number, **part)
                     for number, part in enumerate(parts)))]


def link():
    messages = link_messages()

    def report(**fields):
        return messages.ToCoordinator(report=fields)

    node = {"cpus": 4, "memory_mib": 4096, "accelerator": "KVM", "version": "1", "vmm": "QEMU", "host_kernel": "6.1",
            "problem": "p", "rounds": {"keys": 1}, "kernels": [{"digest": NEW, "state": "READY", "error": "e"}],
            "broker": {"public_key": b"k" * 32, "keys": [{"secret": "s", "id": OWN}]}}
    sandbox = {"id": OWN, "state": "RUNNING", "move": 2, "kernel": NEW, "boot": OWN, "detail": "d", "move_error": "e",
               "vmm": "QEMU", "spent": {"money": 1}, "decoy_uses": 1, "foreign_tokens": 1, "foreign_owner": OTHERS,
               "drain_ends_usec": 5, "filter_kills": 1}
    spec = {"id": "c" * 16, "name": "other", "goal": "RUNNING", "image": OLD, "kernel": OLD, "move": 1, "cpus": 1,
            "memory_mib": 128, "disk_mib": 32, "workload": '{"command": ["true"]}'}
    line = {"host": "example.com", "port": 443, "rule": "r", "count": 200, "bytes_sent": 1}
    return [framed(report(node=node), report(sandboxes=[sandbox]), report(sandboxes=[sandbox | {"id": OTHERS}])),
            framed(report(node=node, strays=[spec, spec | {"id": OTHERS}]), report(sandboxes=[sandbox | {"id": spec["id"]}])),
            framed(messages.ToCoordinator(traffic={"sandbox": OWN, "lines": [line], "span_usec": 10**6})),
            framed(messages.ToNode(desired={"sandboxes": [spec]}))]


def bundle():
    files = {"config": b"CONFIG_X=y\n", "compiled.txt": b"a.c\n", "tree.txt": b"a.c\n",
             "vmlinux": b"\x7fELF\2\1\1" + bytes(9) + b"\2\0\x3e\0" + bytes(44)}
    manifest = json.dumps({"format": "refit-kernel", "format_version": 1, "version": "6.1.1", "release": "6.1.1",
                           "architecture": "x86_64", "built": "2026-01-01T00:00:00Z", "source": {"version": "6.1.1"},
                           "files": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}}).encode()
    signature = (b"untrusted comment: a seed\n" + base64.b64encode(b"ED" + bytes(72))
                 + b"\ntrusted comment: refit kernel manifest v1\n" + base64.b64encode(bytes(64)) + b"\n")
    with tarfile.open(fileobj=(whole := io.BytesIO()), mode="w", format=tarfile.USTAR_FORMAT) as tar:
        for name, data in {"manifest.json": manifest, "manifest.json.minisig": signature, **files}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return [whole.getvalue()[:7680], manifest, signature]


def image():
    files = layers.pack(layers.entry("a", kind="folder"), layers.entry("a/file", b"text"),
                        layers.entry("link", kind="link", linkname="a"), layers.entry("b", kind="hard", linkname="a/file"))
    upper = layers.pack(layers.entry("a/.wh.file"), layers.entry("link/.wh..wh..opq"))
    config = {"os": "linux", "architecture": "amd64", "config": {"Env": ["A=b"], "User": "1"},
              "rootfs": {"diff_ids": [layers.digest(files), layers.digest(upper)]}}
    return [files, layers.pack(layers.entry("manifest.json", b'[{"Config": "c", "Layers": ["1", "2"]}]'),
                               layers.entry("c", json.dumps(config).encode()), layers.entry("1", files),
                               layers.entry("2", upper))]


def cve_record():
    return [json.dumps(record("CVE-2026-1000", "5.10:6.1.9 5.10:6.3 5.4.7:0", cvss=FULL_CONTROL, description="use-after-free",
                              datePublished="2026-01-02T03:04:05.678Z")).encode(),
            f"# a comment\n5.10:{commit('a')}:6.1.9:{commit('b')}\n0:0:6.3-rc1:{commit('c')}\n".encode()]


def diff():
    source = "static int a(void)\n{\n\treturn 1;\n}\n#define B \\\n\t2\n"
    return [source.encode(),
            (f"From {commit('a')} Mon Sep 17 00:00:00 2001\n\n--- a/a.c\n+++ b/a.c\n@@ -1,1 +1,7 @@ int c(void)\n }}\n"
             + "".join(f"+{line}\n" for line in source.splitlines())).encode(),
            (f"commit {commit('a')}\n\n    Linux 6.1.1\n\ncommit {commit('b')}\n\n    a\n\n"
             f"    This reverts commit {commit('c')} which is\n    commit {commit('d')} upstream.\n").encode()]


def policy():
    text = ('name: a\nallow:\n  - api.example.com\n  - "*.example.org:22-25"\n  - 192.0.2.0/24:5432\n  - "[2001:db8::/32]:*"\n'
            '  - b\u00fccher.example\ndeny: &d [a.b.example.org]\nbandwidth: 50Mbit\nconnections: 5\n')
    return [text.encode(), text.encode("utf-16"), b'{"allow": ["*"], "mode": "audit"}']


def api_body():
    terms = {"variable": "KEY", "hosts": ["api.example.com"], "paths": ["/v1"], "prices": {"*": {"input": 3, "output": 1.5}}}
    body = {"name": "a", "list": ["Mon-Fri 22:00-04:00 Europe/Berlin"], "mapping": {"a": "b"}, "terms": terms, "choice": "two",
            "flag": True, "count": 3, "size": "1.5M", "duration": "90s", "seconds": 0.5, "money": 0.25}
    return [json.dumps(body | {"text": text}).encode() for text in ("team=search,!keep", "1,10%,50%", "2026-01-02T03:04:05Z")]


TARGETS = {make.__name__.replace("_", "-"): make
           for make in (api_body, broker, bundle, cargo, cve_record, diff, greeting, guest_channel, image, link, policy,
                        preview, sign_in, e2b, zmtp)}


def write_seeds(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target]()):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    for name in TARGETS:
        write_seeds(name, pathlib.Path(sys.argv[1]) / name)
