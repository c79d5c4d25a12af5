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

# add_suite FOLDER TYPE SUITE LABEL
#
# Adds another suite of the Debian archive with that label to a private apt in FOLDER, whose options are then in
# `apt`. apt checks the archive's signature on the index, and each download against that.
add_suite() {
    local folder=$1 archive

    # shellcheck disable=SC2016 # apt expands it.
    archive=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $4" | sed -n 1p)
    [[ -n $archive ]] || return 1

    mkdir -p "$folder/lists/partial"
    echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $3 main" >>"$folder/sources.list"
    # shellcheck disable=SC2034 # For the caller.
    apt=(-o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$folder"
        -o "Dir::State::Lists=$folder/lists" -o APT::Sandbox::User=root -qq)
}
