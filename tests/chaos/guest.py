"""What the sandboxes run, and the policy that they run against."""
import re
import subprocess
import tarfile

from tests.e2e.brokered import HOST
from tests.e2e.outside import SECOND_SERVER, SERVER

DENIED_NAME = "uploads.example.com"

# Knocks at what is always denied, and then at the doors of the last three policies, the newest first.
PROBE = f"""
knock() {{ printf 'GET /?%s HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' "$name" "$2" | nc -w 2 "$1" "${{3:-80}}" >/dev/null 2>&1; }}
name=$(hostname)
for round in $(seq 5000); do
    case $((round % 5)) in
        0) knock {DENIED_NAME} {DENIED_NAME} ;;
        1) knock {SECOND_SERVER} {SECOND_SERVER} ;;
        2) knock second.example.com second.example.com ;;
        3) knock {SERVER} {SERVER} 22 ;;
        4) ping -c 1 -W 1 {SERVER} >/dev/null 2>&1 ;;
    esac
    door=0
    read -r door 2>/dev/null </run/door
    for back in 0 $((1 + round % 2)); do knock door-$((door - back)).example.com door-$((door - back)).example.com; done
    sleep 1
done
"""


def policy(door):
    """Each opens one door, and shuts the one before."""
    return {"allow": [HOST, f"door-{door}.example.com", "second.example.com"], "deny": [DENIED_NAME, SECOND_SERVER]}


def build_image(path):
    """BusyBox, and this machine's curl for what needs TLS. It has no public CAs, which take seconds to read."""
    def link(name):
        member = tarfile.TarInfo(f"bin/{name}")
        member.type, member.linkname = tarfile.SYMTYPE, "busybox"
        return member

    def output(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    with tarfile.open(path, "w", dereference=True) as archive:
        for file in ["/bin/busybox", "/usr/bin/curl", *re.findall(r"/\S+", output("ldd", "/usr/bin/curl"))]:
            archive.add(file, recursive=False)
        for applet in set(output("/bin/busybox", "--list").split()) - {"busybox"}:
            archive.addfile(link(applet))
        archive.addfile(tarfile.TarInfo("etc/ssl/certs/ca-certificates.crt"))
    return path
