"""Images from registries, OCI layouts and `docker save`, and images of sandboxes."""
import base64
import json
import pathlib
import re
import socket
import subprocess

import pytest

from tests.e2e.harness import free_port, refit, until
from tests.e2e.layers import entry, pack, write_layout

NET_RAW = b"\x01\x00\x00\x02\x00\x20\x00\x00" + bytes(12)
APPLETS = "sh cat ls id pwd echo stat find readlink touch sort env grep mv".split()
BASE = pack(
    entry("bin/busybox", pathlib.Path("/bin/busybox").read_bytes()),
    *(entry(f"bin/{name}", kind="link", linkname="busybox") for name in APPLETS),
    entry("etc/passwd", b"root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/ash\n"),
    entry("etc/group", b"root:x:0:\ndev:x:1000:\nstaff:x:50:dev\n"),
    entry("t/gone"), entry("t/gone-folder/deep/file"), entry("t/opaque/old"), entry("t/was-folder/file"), entry("t/was-file"),
    entry("t/real/kept"), entry("t/was-link", kind="link", linkname="real"),
    entry("t/first", b"old"), entry("t/second", kind="hard", linkname="t/first"))
TOP_LAYER = pack(
    entry("t/.wh.gone"), entry("t/.wh.gone-folder"), entry("t/.wh.never-there"),
    entry("t/opaque/!before"), entry("t/opaque/.wh..wh..opq"), entry("t/opaque/new"),
    entry("t/was-folder"), entry("t/was-file", kind="folder"), entry("t/was-link", kind="folder"), entry("t/first", b"new"),
    entry("t/owned", b"x", uid=70000, gid=50, mode=0o4750, pax_headers={
        "SCHILY.xattr.user.note": "kept", "SCHILY.xattr.trusted.overlay.redirect": "/etc",
        "SCHILY.xattr.security.capability": NET_RAW.decode()}),
    entry("t/also-owned", kind="hard", linkname="t/owned"), entry("app", kind="folder", uid=1000))
SETTINGS = {"Env": ["PATH=/app/bin:/bin", "GREETING=a=b c"], "User": "dev", "WorkingDir": "/app", "Cmd": ["serve"]}
TREE = ["/t", "/t/also-owned", "/t/first", "/t/opaque", "/t/opaque/!before", "/t/opaque/new", "/t/owned", "/t/real",
        "/t/real/kept", "/t/second", "/t/was-file", "/t/was-folder", "/t/was-link"]


def stored(coordinator, name):
    return coordinator.state / "images" / coordinator.get(f"/v1/images/{name}")["digest"]


def debugfs(path, command):
    return subprocess.run(["debugfs", "-R", command, path], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def registry(folder):
    """A real one, with TLS and a login, that has the image as team/agent:1."""
    port, home = free_port(), folder / "home"
    (home / ".docker").mkdir(parents=True)
    (folder / "ca").mkdir()
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "tls.key", "-out", "ca/ca.crt",
                    "-subj",
                    "/CN=registry", "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["htpasswd", "-Bbc", "logins", "dev", "password"], cwd=folder, check=True, capture_output=True)
    (folder / "registry.yaml").write_text(json.dumps({
        "version": 0.1, "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "auth": {"htpasswd": {"realm": "test", "path": "logins"}},
        "http": {"addr": f"127.0.0.1:{port}", "tls": {"certificate": "ca/ca.crt", "key": "tls.key"}}}))
    (home / ".docker/config.json").write_text(json.dumps(
        {"auths": {f"127.0.0.1:{port}": {"auth": base64.b64encode(b"dev:password").decode()}}}))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["docker-registry", "serve", "registry.yaml"], cwd=folder, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as server:
        try:
            until(listens)
            digest = write_layout(folder / "layout", [BASE, TOP_LAYER], **SETTINGS)
            subprocess.run(["skopeo", "copy", "--quiet", "--preserve-digests", "--dest-creds=dev:password",
                            "--dest-cert-dir=ca",
                            "oci:layout", f"docker://127.0.0.1:{port}/team/agent:1"], cwd=folder, check=True)
            yield f"127.0.0.1:{port}/team/agent", digest
        finally:
            server.kill()


def test_a_pulled_image_runs_with_its_layers_user_folder_and_environment(fleet, folder, registry):
    repository, digest = registry

    def pull(reference, *options, home=folder / "home", **rest):
        return refit("image", "pull", reference, *options, **rest,
                     env=fleet.coordinator.environment() | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)})

    trust = f"--cert-dir={folder / 'ca'}"
    assert "certificate" in pull(f"{repository}:1", status=1).stderr
    assert "authentication required" in pull(f"{repository}:1", trust, home=folder, status=1).stderr
    pull(f"{repository}:old@{digest}", trust, "--name=by-digest")
    pull(f"{repository}:1", trust)

    shown = fleet.json("image", "show", "agent")
    assert [shown[key] for key in ["origin", "source_digest", "user", "folder", "command"]] == [
        f"{repository}:1", digest, "dev", "/app", ["serve"]]
    assert shown["environment"]["GREETING"] == "a=b c" and fleet.get("/v1/images/by-digest")["source_digest"] == digest

    fleet.add_agent()
    fleet.create("a", image="agent")
    assert fleet.shell("a", 'id; pwd; echo "$GREETING $PATH $HOME $SHELL"').splitlines() == [
        "uid=1000(dev) gid=1000(dev) groups=50(staff),1000(dev)", "/app", "a=b c /app/bin:/bin /home/dev /bin/ash"]
    assert fleet.refit("sandbox", "exec", "a", "--user=root", "--env=GREETING=mine", "--folder=/t", "--", "sh", "-c",
                       "id -u; pwd; echo $GREETING").stdout.split() == ["0", "/t", "mine"]
    assert fleet.shell("a", "find /t | sort").split() == TREE
    assert fleet.shell("a",
                       "cat /t/first /t/second; stat -c ' %F' /t/was-*; stat -c '%u %g %a %h' /t/also-owned").splitlines() == [
        "newold directory", " regular empty file", " directory", "70000 50 4750 2"]


@pytest.mark.parametrize("form", ["oci", "oci-archive", "docker-archive", "compressed", "dir"])
def test_each_form_of_an_image_gives_a_sound_filesystem_with_its_attributes(coordinator, folder, form):
    write_layout(folder / "layout", [BASE, pack(), TOP_LAYER, pack()], **SETTINGS)
    transport = "docker-archive" if form == "compressed" else form
    subprocess.run(["skopeo", "copy", "--quiet", "oci:layout", f"{transport}:saved"], cwd=folder, check=True)
    if form == "compressed":
        subprocess.run("gzip -1 saved && mv saved.gz saved", shell=True, cwd=folder, check=True)

    assert coordinator.json("image", "import", folder / "saved")["user"] == "dev"

    image = stored(coordinator, "default")
    subprocess.run(["e2fsck", "-fn", image], check=True, capture_output=True)
    assert set(re.findall(r"^  (\S+) ", debugfs(image, "ea_list /t/owned"), re.MULTILINE)) == {"user.note",
                                                                                               "security.capability"}
    assert [bool(debugfs(image, f"stat /t/{name}")) for name in ["gone", "first"]] == [False, True]


@pytest.mark.parametrize("layout, words", [
    ({"layers": [BASE, pack(entry("../../outside"))]}, 'layer 2 of 2: its entry "../../outside" climbs out'),
    ({"layers": [pack(entry("link", kind="hard", linkname="../../etc/shadow"))]}, "climbs out"),
    ({"layers": [pack(entry("link", kind="hard", linkname="/etc/shadow"))]}, 'cannot add "link"'),
    ({"layers": [BASE, pack(entry("t/.wh..."))]}, "names no file"),
    ({"layers": [pack(entry("loop", kind="link", linkname="loop")), pack(entry("loop/file"))]}, "Too many levels"),
    ({"layers": [BASE[:100_000]]}, "damaged or cut short"),
    ({"layers": [b"not a tar" * 100]}, "not a tar"),
    ({"layers": [TOP_LAYER], "unpacked": [BASE]}, "does not match its digest"),
    ({"layers": [BASE], "architecture": "arm64"}, "it is for linux/arm64"),
    ({"layers": [BASE], "Env": ["A=" + "x" * 40_000]}, "limit of 32 KiB"),
], ids=["climbs", "link-climbs", "link-out", "whiteout", "loop", "cut", "garbage", "swapped", "arm", "settings"])
def test_a_hostile_or_damaged_image_is_refused_with_the_cause(coordinator, folder, layout, words):
    write_layout(folder / "layout", **layout)

    assert words in coordinator.refit("image", "import", folder / "layout", status=2).stderr

    assert coordinator.get("/v1/images")["images"] == []
    until(lambda: not list((coordinator.state / "uploads").iterdir()))


def test_a_layer_that_was_altered_after_it_was_named_is_refused(coordinator, folder):
    write_layout(folder / "layout", [BASE])
    layer = max((folder / "layout/blobs/sha256").iterdir(), key=lambda path: path.stat().st_size)
    layer.write_bytes(layer.read_bytes() + b"\0")

    assert "does not match its digest" in coordinator.refit("image", "import", folder / "layout", status=2).stderr


@pytest.mark.slow
def test_a_saved_image_has_the_files_and_no_token_or_ca(keyed_sandbox, brokering):
    box = keyed_sandbox("--free")
    token, authority = box.shell("echo $KEY; sed -n 2p /run/refit/ca.crt").split()
    box.shell("""echo "token: $KEY;" >/root/login; head -c 262100 /dev/zero >/root/long; echo $KEY >>/root/long
                 cp /run/refit/ca-bundle.crt /root/cas; ln /root/login /root/same
                 rm -r /usr/bin/yes /usr/bin/x86_64-* /usr/lib/gcc /usr/lib/git-core /usr/lib/x86_64-linux-gnu/lib*{.a,san.so*}
                 chown 1234:56 /root/login; echo '{"environment": {"MADE": "here"}}' >/.refit-image.json""")
    assert authority in box.shell("cat /etc/ssl/certs/ca-certificates.crt")

    saved = brokering.json("image", "save", box.name, "prepared", timeout=900)

    contents = stored(brokering.coordinator, "prepared").read_bytes()
    assert token.encode() not in contents and authority.encode() not in contents and b"# this sandbox\n\0" not in contents
    assert (saved["origin"], saved["environment"]) == (f"sandbox {box.name}", {"MADE": "here"})
    brokering.create("from-saved", image="prepared")
    assert brokering.shell("from-saved", "echo $MADE; cat /root/same; stat -c '%u %g %h' /root/login; which yes; hostname -i"
                           ).splitlines() == ["here", f"token: {'x' * len(token)};", "1234 56 2", "198.19.255.254"]
    brokering.refit("sandbox", "rm", "from-saved")


@pytest.mark.parametrize("layer, words", [
    (pack(*(entry(f"{'d' * 200}/.wh.{number}") for number in range(200))), "quota for images"),
    (pack(entry("file")) + bytes(2**20), "more than there is room for"),
], ids=["whiteouts", "padding"])
def test_a_small_upload_cannot_unpack_to_more_than_its_tenants_quota(coordinator, folder, layer, words):
    token = coordinator.json("token", "create", "team", "--role=runner")["token"]
    coordinator.refit("tenant", "set", "team", "--image-space=10M")
    write_layout(folder / "layout", [layer])
    write_layout(folder / "repeated", [layer] * 30)

    coordinator.refit("image", "import", folder / "layout", token=token)
    assert words in coordinator.refit("image", "import", folder / "repeated", token=token, status=None).stderr


def test_a_sandbox_boots_from_the_image_that_another_was_saved_as(fleet):
    fleet.add_agent()
    fleet.create("a")
    fleet.shell("a", "echo prepared >/note; rm /bin/yes")

    fleet.refit("image", "save", "a", "saved")

    fleet.create("b", image="saved")
    assert fleet.shell("b", "cat /note; hostname; ls /bin/yes", status=1) == "prepared\nb\n"
