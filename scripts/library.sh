# shellcheck shell=bash
# What the scripts in this folder share.

set -euo pipefail

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${REFIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/refit}
PATH=$PATH:/usr/sbin:/sbin
export TOP CACHE

fail() {
    echo "error: $*" >&2
    exit 1
}

can_be_root() {
    ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo true; }; }
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# check_machine DISK_GIB MEMORY_GIB
check_machine() {
    local disk memory

    [[ $(uname -m) == x86_64 ]] || fail "Refit runs on x86-64, and this machine is $(uname -m)"
    command -v apt-get >/dev/null || fail "this needs Debian 12 or later, for its packages"

    mkdir -p "$CACHE"
    disk=$(df --output=avail --block-size=1G "$CACHE" | tail -n 1)
    memory=$(awk '$1 == "MemAvailable:" { print int($2 / 1048576) }' /proc/meminfo)
    ((disk >= $1)) || fail "this needs $1 GiB free in $CACHE, which has $((disk)); set REFIT_CACHE to another folder"
    ((memory >= $2)) || fail "this needs $2 GiB of free memory, and there is $memory"
}
