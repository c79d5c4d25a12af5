"""Writes well-formed input into a folder, for the fuzzer to start from."""
import contextlib
import pathlib
import ssl
import sys

folder, hello = pathlib.Path(sys.argv[1]), ssl.MemoryBIO()
with contextlib.suppress(ssl.SSLWantReadError):
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, server_hostname="www.example.com").do_handshake()

folder.mkdir(parents=True, exist_ok=True)
(folder / "hello").write_bytes(hello.read())
(folder / "length").write_bytes(b"POST / HTTP/1.1\r\nHost: Example.com.:80\r\nContent-Length: 2\r\nUpgrade: x\r\n\r\nhi")
(folder / "chunked").write_bytes(b"PUT /a HTTP/1.1\r\nHost: example.com\r\nTransfer-Encoding: chunked\r\n\r\n")
(folder / "chunk").write_bytes(b"0;a=b\r\nTrailer: x\r\n\r\n")
(folder / "token").write_bytes(b"GET /v1/%2e HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer rft-" + b"0" * 16 + b"-a-00000000-"
                               + b"0" * 32 + b"\r\n\r\n")
(folder / "body").write_bytes(b'{"model": "m", "n": 2, "stream": true, "messages": [{"content": [{"type": "text"}]}]}')
(folder / "events").write_bytes(b'data: {"message": {"usage": {"input_tokens": 2}}}\n\n'
                                b'data: {"usage": {"output_tokens": 3}}\n\n')
(folder / "reply").write_bytes(b"HTTP/1.1 200 OK\r\nX: sk-0123456789\r\nContent-Length: 15\r\n\r\n<sk-0123456789>")
