"""Importing images, and fetching them."""
import contextlib
import gzip
import hashlib
import http.client
import io
import pathlib
import re
import sqlite3
import ssl
import subprocess
import tarfile

import pytest

from tests.e2e.harness import until
from tests.limits import limit, names_figure

DOCKER_MANIFEST = b'[{"Config": "sha256:0a", "RepoTags": ["debian:12"], "Layers": ["1b.tar.gz"]}]'


def make_tar(*entries, mode="w"):
    """Each entry is a name, its contents, and more of a TarInfo's fields."""
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode=mode) as archive:
        for name, data, fields in entries:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            for key, value in fields.items():
                setattr(member, key, value)
            archive.addfile(member, io.BytesIO(data))
    return contents.getvalue()


def link(target, kind=tarfile.SYMTYPE):
    return {"type": kind, "linkname": str(target)}


def imported(coordinator, tar):
    """A function that asks debugfs about the image, which e2fsck has passed."""
    image = coordinator.state / "images" / coordinator.call("PUT", "/v1/images/x", tar)["digest"]
    subprocess.run(["/sbin/e2fsck", "-fn", image], check=True)
    return lambda request: subprocess.run(["/sbin/debugfs", "-R", request, image], capture_output=True, text=True).stdout


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
def test_a_tar_keeps_its_owners_links_and_devices(coordinator, mode):
    ask = imported(coordinator, make_tar(
        ("./", b"", {"type": tarfile.DIRTYPE, "mode": 0o755}),
        ("./usr/bin/su", b"old" * 9000, {}),
        ("./bin", b"", link("usr/bin")),
        ("./bin/su", b"new", {"mode": 0o4755, "uid": 70000, "gid": 5}),
        ("./usr/bin/again", b"", link("./usr/bin/su", tarfile.LNKTYPE)),
        ("./far", b"", link("x" * 200)),
        ("./dev/null", b"", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}),
        *((f"./many/{number:0200}", b"", {}) for number in range(500)),
        mode=mode))

    assert ask("cat /usr/bin/again") == "new" and "x" * 200 in ask("cat /far")
    assert all(words in " ".join(ask("stat /usr/bin/su").split()) for words in ["04755", "User: 70000 Group: 5", "Links: 2"])
    assert "01:03" in ask("stat /dev/null") and ask("ls -p /many").count("/100644/") == 500


def test_no_entry_leaves_the_image(coordinator, folder):
    ask = imported(coordinator, make_tar((f"{folder}/absolute", b"1", {}), ("way", b"", link(folder)),
                                         ("way/through", b"2", {})))

    assert (ask(f"cat {folder}/absolute"), ask(f"cat {folder}/through")) == ("1", "2")
    assert [path.name for path in folder.iterdir()] == ["coordinator"]


@pytest.mark.parametrize("data, words", [
    (make_tar(("a/../../b", b"", {})), "climbs out"),
    (make_tar(("a", b"", link("/etc/shadow", tarfile.LNKTYPE))), "cannot add"),
    (make_tar(("a", b"", link("a")), ("a/b", b"", {})), "cannot add"),
    (make_tar(("a", b"", {}), ("a/b", b"", {})), "cannot add"),
    (make_tar(("oci-layout", b"{}", {})), "neither a manifest.json nor an index.json"),
    (make_tar(("a", bytes(50_000), {}))[:20_000], "cut short"),
    (make_tar(("a", b"1", {}), ("b", b"2", {}))[:1024], "cut short"),
    (gzip.compress(make_tar(("a", b"1", {}), ("b", b"2", {}))[:1024]), "cut short"),
    (make_tar(("sha256:0a", b"{}", {}), ("1b.tar.gz", b"", {}), ("manifest.json", DOCKER_MANIFEST, {})),
     "its configuration is missing"),
    (make_tar(("./1b/layer.tar", b"", {}), ("./manifest.json", DOCKER_MANIFEST, {})), "its configuration is missing"),
    (make_tar(("image/blobs/sha256/0a", b"", {}), ("image/oci-layout", b"{}", {})), "nor an index.json"),
    (make_tar(), "no files"),
    (b"hello", "neither"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_tar_is_refused_and_leaves_nothing(coordinator, data, words):
    status, reply = coordinator.request("PUT", "/v1/images/x", data)

    assert status == 400 and words in reply["error"]["message"]
    until(lambda: not [*coordinator.state.glob("images/*"), *coordinator.state.glob("uploads/*")])


def test_a_download_can_be_resumed(stocked, kernels):
    context = ssl.create_default_context(cafile=stocked.state / "tls.crt")
    connection = http.client.HTTPSConnection("127.0.0.1", stocked.port, context=context)
    connection.request("GET", f"/v1/kernels/{kernels.old.digest}/bundle",
                       headers={"Authorization": f"Bearer {stocked.token}", "Range": "bytes=1000-"})
    reply = connection.getresponse()

    assert reply.status == 206 and reply.read() == kernels.old.path.read_bytes()[1000:]


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_node_resumes_an_image_and_drops_it_when_nothing_uses_it(fleet, image, is_sound):
    agent, whole = fleet.add_agent(), image.read_bytes()
    digest, half = hashlib.sha256(whole).hexdigest(), len(whole) // 2
    agent.kill()
    fleet.coordinator.call("POST", "/v1/sandboxes", {"name": "a"})

    # One side's first half is spoilt, so the result shows whose was used.
    partial = agent.state / "agent/images" / digest / "unchecked"
    partial.parent.mkdir()
    partial.write_bytes(whole[:half] if is_sound else bytes(half))
    subprocess.run(["chown", "-R", str(agent.settings["user"]), partial.parent], check=True)
    if is_sound:
        (fleet.coordinator.state / "images" / digest).write_bytes(bytes(half) + whole[half:])
    agent.start()

    fleet.await_state("a", "running")
    fleet.refit("sandbox", "rm", "a")
    until(lambda: not any(agent.state.glob("agent/images/*")))


def test_a_tar_may_leave_out_its_folders_and_name_a_file_twice(coordinator):
    ask = imported(coordinator, make_tar(*((f"p{number}/lib/src/f", b"x", {}) for number in range(2000)),
                                         ("./f", b"kept", {}), ("./f", b"", link("./f", tarfile.LNKTYPE))))

    assert ask("cat /p1999/lib/src/f") == "x" and ask("cat /f") == "kept"


def test_the_number_of_images_is_limited(stocked, image):
    stocked.kill()
    with contextlib.closing(sqlite3.connect(stocked.state / "refit.db")) as database, database:
        database.executemany("INSERT INTO images (name, digest, size, imported_usec) "
                             "SELECT ?, digest, size, imported_usec FROM images WHERE name = 'default'",
                             [(f"copy-{number}",) for number in range(limit("IMAGES_MAX") - 1)])
    stocked.start()

    assert names_figure(stocked.refit("image", "import", image, "--name=more", status=1).stderr, "IMAGES_MAX")
    stocked.refit("image", "import", image)


def test_a_root_filesystem_may_have_a_manifest_of_its_own(coordinator):
    ask = imported(coordinator, make_tar(("manifest.json", b'{"name": "app"}', {}), ("bin/sh", b"x", {})))

    assert ask("cat /manifest.json") == '{"name": "app"}'


def test_an_imports_work_grows_in_step_with_the_files_in_a_folder(coordinator):
    def reads_for(count):
        """System calls are counted, because their number does not depend on the machine's load."""
        def reads():
            return int(re.search(r"syscr: (\d+)", pathlib.Path(f"/proc/{coordinator.process.pid}/io").read_text())[1])

        before = reads()
        ask = imported(coordinator, make_tar(*((f"many/{number:040}", b"", {}) for number in range(count))))
        assert ask("ls -p /many").count("/100644/") == count
        return reads() - before

    assert reads_for(8000) < 6 * reads_for(2000)
