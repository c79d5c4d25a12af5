"""A stand-in for Firecracker and its jailer. It holds each request to Firecracker's own API description, and runs
the guest that they describe in QEMU.

It takes the jailer's arguments after the path of that description, as JSON. It drops to the uid that it is given, but
only pretends to change its root. Its vsock handshake leads to a serial port.
"""
import argparse
import contextlib
import ctypes
import fcntl
import http.server
import json
import os
import pathlib
import re
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import time

import jsonschema

BEFORE_BOOT = {"/machine-config", "/boot-source", "/drives/{drive_id}", "/network-interfaces/{iface_id}", "/vsock",
               "/entropy", "/balloon", "/cpu-config", "/actions"}
ECX_FEATURES = {(0x1, 5): "vmx", (0x80000001, 2): "svm"}
LARGE = 2 << 40
TUNSETIFF, TAP_FLAGS = 0x400454ca, 0x5002
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, BPF_RETURN, SECCOMP_ALLOW = 22, 38, 6, 0x7fff0000


def inside(path):
    assert path.startswith("/") and ".." not in path, f"{path} is not a path in the jail"
    return "." + path


def closed(definitions):
    return {name: {"additionalProperties": False, **each} if "properties" in each else each
            for name, each in definitions.items()}


def pump(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    for end in source, target:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


class Machine:
    def __init__(self):
        self.settings, self.drives, self.qemu, self.qmp = {}, {}, None, None
        self.tun = os.open("/dev/net/tun", os.O_RDWR)

    def hidden_features(self):
        for leaf in self.settings.get("/cpu-config", {}).get("cpuid_modifiers", []):
            for modifier in leaf["modifiers"]:
                assert modifier["register"] == "ecx" and re.fullmatch("0b[x0]{32}", modifier["bitmap"])
                yield from (ECX_FEATURES[int(leaf["leaf"], 0), bit] for bit in range(32) if modifier["bitmap"][-1 - bit] == "0")

    def start(self):
        machine, boot = self.settings["/machine-config"], self.settings["/boot-source"]
        assert pathlib.Path(inside(boot["kernel_image_path"])).read_bytes().startswith(b"\x7fELF"), "it boots no bzImage"
        assert "reboot=k" in boot["boot_args"].split(), "a guest that reboots another way would hang"
        command = [
            "qemu-system-x86_64", "-M", "microvm,acpi=off,rtc=on", "-nodefaults", "-display", "none", "-no-reboot",
            "-global", "virtio-mmio.force-legacy=off", "-serial", "stdio", "-qmp", "unix:qmp,server=on,wait=off",
            "-smp", str(machine["vcpu_count"]), "-m", str(machine["mem_size_mib"]), "-device", "virtio-rng-device",
            "-kernel", inside(boot["kernel_image_path"]), "-initrd", inside(boot["initrd_path"]),
            "-cpu", ",-".join(["qemu64", *self.hidden_features()]),
            "-accel", "tcg,tb-size=32", "-append", boot["boot_args"].replace("reboot=k", "reboot=t")]
        card, tap = self.settings["/network-interfaces/{iface_id}"], self.tun
        fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", card["host_dev_name"].encode(), TAP_FLAGS))
        command += ["-netdev", f"tap,id=n,fd={tap}", "-device", f"virtio-net-device,netdev=n,mac={card['guest_mac']}"]
        command += ["-chardev", "socket,id=c,path=serial,server=on,wait=off", "-device", "virtio-serial-device",
                    "-device", "virtserialport,chardev=c"]

        for name, drive in self.drives.items():
            read_only = "on" if drive["is_read_only"] else "off"
            assert drive["is_read_only"] or drive.get("cache_type") == "Writeback", "this drive would drop flushes"
            size = LARGE if drive["is_read_only"] else os.path.getsize(inside(drive["path_on_host"]))
            command += ["-blockdev", f"null-co,node-name={name}0,read-zeroes=on,read-only={read_only},size={size}",
                        "-blockdev", f"raw,node-name={name},file={name}0,read-only={read_only}",
                        "-device", f"virtio-blk-device,drive={name}"]

        self.qemu = subprocess.Popen(command, pass_fds=[tap], env={"PATH": "/usr/bin"})
        threading.Thread(target=lambda: os._exit(self.qemu.wait() & 255), daemon=True).start()
        server = socketserver.ThreadingUnixStreamServer(inside(self.settings["/vsock"]["uds_path"]), Multiplexer)
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def execute(self, command, **arguments):
        if not self.qmp:
            connection = socket.socket(socket.AF_UNIX)
            connection.connect("qmp")
            self.qmp = connection.makefile("rw")
            self.execute("qmp_capabilities")
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.qmp, flush=True)
        while not {"return", "error"} & (reply := json.loads(self.qmp.readline())).keys():
            pass
        assert "return" in reply, reply

    def swap(self, name, path):
        """As under Firecracker, the guest learns of a writable drive's new size a moment later."""
        read_only = {"read-only": self.drives[name]["is_read_only"]}
        self.execute("blockdev-add", driver="file", filename=path, **{"node-name": name + "1"}, **read_only)
        self.execute("blockdev-reopen", options=[{"driver": "raw", "node-name": name, "file": name + "1", **read_only}])
        if not read_only["read-only"]:
            threading.Timer(0.2, self.execute, ["block_resize"], {"node-name": name, "size": os.path.getsize(path)}).start()


class Multiplexer(socketserver.BaseRequestHandler):
    attempts = 0

    def handle(self):
        port = re.fullmatch(rb"CONNECT (\d+)\n", self.request.recv(32))
        Multiplexer.attempts += 1
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as guest:
            if port and port[1] == b"1024" and Multiplexer.attempts > 2:
                guest.connect("serial")
                self.request.sendall(b"OK 1073741824\n")
                threading.Thread(target=pump, args=[guest, self.request], daemon=True).start()
                pump(self.request, guest)


class Api(http.server.BaseHTTPRequestHandler):
    """It serves one connection at a time, so a client that keeps one open gets no further."""
    protocol_version = "HTTP/1.1"

    def carry_out(self, body):
        template = re.sub(r"^/drives/\w+$", "/drives/{drive_id}", self.path.replace("/eth0", "/{iface_id}"))
        operation = DESCRIPTION["paths"][template][self.command.lower()]
        for parameter in operation.get("parameters", []):
            if parameter["in"] == "body":
                jsonschema.Draft4Validator({**parameter["schema"], "definitions": DESCRIPTION["definitions"]}).validate(body)
        if template == "/version":
            return {"firecracker_version": DESCRIPTION["info"]["version"] + "-stand-in"}

        assert bool(MACHINE.qemu) == (self.command == "PATCH") and template in BEFORE_BOOT, "not at this stage"
        if template == "/actions":
            return MACHINE.start()
        if not self.path.startswith("/drives/"):
            MACHINE.settings[template] = body
            return None

        assert self.path == "/drives/" + body["drive_id"]
        drive = MACHINE.drives.setdefault(body["drive_id"], body)
        open(inside(body["path_on_host"]), "rb" if drive["is_read_only"] else "r+b").close()
        return MACHINE.swap(body["drive_id"], inside(body["path_on_host"])) if MACHINE.qemu else None

    def answer(self):
        try:
            reply = self.carry_out(json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null"))
            status = 200 if reply else 204
        except (AssertionError, KeyError, OSError, jsonschema.ValidationError) as problem:
            status, reply = 400, {"fault_message": repr(problem)[:200]}
        text = json.dumps(reply).encode() if reply else b""
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_PATCH = answer


def set_seccomp_filter():
    """One that allows every call."""
    libc, allow = ctypes.CDLL(None), ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, SECCOMP_ALLOW))
    assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert libc.prctl(PR_SET_SECCOMP, 2, struct.pack("HP", 1, ctypes.addressof(allow)), 0, 0) == 0


def enter_jail(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ["id", "exec-file", "uid", "gid", "chroot-base-dir"]:
        parser.add_argument("--" + name, required=True)
    jailer = parser.parse_args(arguments[:arguments.index("--")])
    assert re.fullmatch(r"[A-Za-z0-9-]{1,64}", jailer.id) and os.path.isfile(jailer.exec_file)

    root = pathlib.Path(jailer.chroot_base_dir, os.path.basename(jailer.exec_file), jailer.id, "root")
    root.mkdir(parents=True, exist_ok=True)
    os.chown(root, int(jailer.uid), int(jailer.gid))
    os.chdir(root)
    os.setgroups([])
    os.setgid(int(jailer.gid))
    os.setuid(int(jailer.uid))


if __name__ == "__main__":
    DESCRIPTION = json.loads(pathlib.Path(sys.argv[1]).read_text())
    if sys.argv[2:] == ["--version"]:
        print(f"Firecracker v{DESCRIPTION['info']['version']}\n\nFirecracker exiting successfully.")
        sys.exit()

    DESCRIPTION["definitions"] = closed(DESCRIPTION["definitions"])
    MACHINE = Machine()
    enter_jail(sys.argv[2:])

    if not DESCRIPTION.get("lacks_seccomp"):
        set_seccomp_filter()

    flag, api_socket, *log_level = sys.argv[sys.argv.index("--") + 1:]
    assert flag == "--api-sock" and log_level == ["--level", "Error"], "its log would mix with the guest's console"
    time.sleep(0.05)
    socketserver.UnixStreamServer(inside(api_socket), Api).serve_forever()
