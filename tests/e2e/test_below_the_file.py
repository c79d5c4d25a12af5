"""Triage by a source's own changelog, by diffs and by signs, on the real test kernel."""
import json
import subprocess

import pytest

from tests.e2e.harness import refit
from tests.e2e.kernels import sign_again
from tests.e2e.records import FULL_CONTROL, Repository, commit
from tests.e2e.test_feed_sources import allow, serve  # noqa: F401
from tests.e2e.test_triage import CVE, cves, triage

FIX = commit(CVE + "7.0")

# In a file that is compiled: one under an #ifdef that is false, and one that is not.
SCAN, LEFT_OUT, BUILT = "mm/vmscan.c", "lru_gen_look_around", "shrink_node"


@pytest.fixture
def feed(tmp_path):
    return Repository(tmp_path / "vulns")


def hunk(path, heading, *lines):
    old, new = (sum(line[0] != sign for line in lines) for sign in "+-")
    return f"--- a/{path}\n+++ b/{path}\n@@ -900,{old} +900,{new} @@ {heading}\n" + "".join(f"{line}\n" for line in lines)


def inside(function, path=SCAN):
    return hunk(path, f"static void {function}(struct page *page)", " \tint a;", "-\ta = 1;", "+\ta = 2;", " \treturn;")


def patch(*hunks, id=FIX):
    return f"From {id} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] a fix\n\n---\n{''.join(hunks)}-- \n2.47.0\n"


def judge(feed, bundle, *patches, files=(SCAN,), pairs="5.10:7.0", **details):
    feed.add(CVE, pairs, files=files, **details)
    (feed.path / "patches").mkdir(exist_ok=True)
    for number, text in enumerate(patches):
        (feed.path / f"patches/{number}.patch").write_text(text, newline="")
    return cves(feed, "--bundle", bundle, *(["--diffs", feed.path / "patches"] if patches else []))[CVE]


def changed(kernels, tmp_path, drop=(), **files):
    kept = {name: text for name, text in kernels.old.files().items() if name not in drop}
    return sign_again(kept | {f"{name}.txt": text.encode() for name, text in files.items()}, kernels.key, tmp_path / "a.bundle")


@pytest.mark.parametrize("path, function", [
    (SCAN, BUILT),
    ("include/net/sock.h", "__dst_negative_advice"),  # inlined everywhere
    ("include/linux/hugetlb.h", "is_hugepage_only_range"),  # folded into a constant
    ("lib/vdso/gettimeofday.c", "do_hres"),  # linked apart from vmlinux
    ("kernel/sched/syscalls.c", "__sched_setscheduler"),  # in another file in this tree
])
def test_a_diff_that_changes_built_code_confirms_the_bug(feed, kernels, path, function):
    found = judge(feed, kernels.old, patch(inside(LEFT_OUT), inside(function, path)), files=[SCAN, path])

    assert (found["verdict"], found["built_in"]) == ("affected", "confirmed") and f"{function}() at " in found["reason"]


NEW_FUNCTION = hunk(SCAN, f"static void {BUILT}(void)", " }", " ", "+/*", "+ * Helps.", "+ */",
                    "+static int lru_gen_help(void)", "+{", "+\treturn 1;", "+}", "+", " static int next(void)")


@pytest.mark.parametrize("hunks", [
    [inside(LEFT_OUT)],
    [inside(LEFT_OUT), inside("btrfs_iget", "fs/btrfs/inode.c"), hunk("Documentation/mm/a.rst", "", "-a", "+b")],
    [NEW_FUNCTION, inside(LEFT_OUT)],
    [inside(LEFT_OUT).replace("\n", " \n")],
    [hunk(SCAN, f"static void {BUILT}(void)", " }", " ", f" void {LEFT_OUT}(void)", " {", "+\tint a;", " \treturn;")],
])
def test_a_diff_that_changes_only_code_left_out_closes_it(feed, kernels, hunks):
    found = judge(feed, kernels.old, patch(*hunks))

    assert found["verdict"] == "not-built" and f"commit {FIX[:12]}, changes {LEFT_OUT}() at mm/vmscan.c:" in found["reason"]


AFTER = f"void {LEFT_OUT}(void)"


@pytest.mark.parametrize("other", [
    hunk(SCAN, "struct scan_control {", " \tint a;", "+\tint b;", " };"),
    hunk(SCAN, AFTER, " #define LIMIT(a) \\", "-\t(a + 1)", "+\t(a + 2)"),
    hunk(SCAN, AFTER, " ", "-#ifdef CONFIG_A", "+#ifdef CONFIG_B", " "),
    hunk(SCAN, AFTER, " }", " ", "-static int limit = 1;", "+static int limit = 2;"),
    hunk(SCAN, AFTER, " }", " ", "+static DEFINE_MUTEX(lock);"),
    hunk(SCAN, AFTER, " }", " ", f" static void {BUILT}(void)", " {", "+\tint a;"),
    hunk(SCAN, "", "-\ta = 1;", "+\ta = 2;"),
    hunk("mm/Makefile", "", "+CFLAGS_vmscan.o += -O0"),
    inside("renamed_since"),
    inside("renamed_since", "mm/vma.c"),
    inside("__pmd_alloc", "include/linux/mm.h"),
    inside("unmap_page_range", "mm/huge_memory.c"),
    hunk(SCAN, "", '-#include "old.h"', '+#include "new.h"'),
    hunk("arch/Kconfig", "", "-\tdefault n", "+\tdefault y"),
], ids=["type", "macro", "conditional", "variable", "lock", "next function", "no heading", "flags", "renamed", "moved",
        "stub", "moved out", "include", "option"])
def test_a_change_that_cannot_be_placed_keeps_it_open(feed, kernels, other):
    assert judge(feed, kernels.old, patch(inside(LEFT_OUT), other))["verdict"] == "affected"


def test_a_part_of_a_fix_closes_nothing(feed, kernels):
    first = patch(inside(LEFT_OUT))

    assert judge(feed, kernels.old, first, files=[SCAN, "mm/rmap.c"])["verdict"] == "affected"
    assert judge(feed, kernels.old, first, pairs="5.10:7.0 5.10:7.1")["verdict"] == "affected"
    assert judge(feed, kernels.old, first, patch(inside(LEFT_OUT), id=commit(CVE + "7.1")),
                 pairs="5.10:7.0 5.10:7.1")["verdict"] == "not-built"


@pytest.mark.parametrize("head, verdict", [
    (f"Subject: a fix\nOrigin: https://example.com/linus/{FIX}\n", "not-built"),
    (f"From {commit('backport')} Mon Sep 17 00:00:00 2001\n\n[ Upstream commit {FIX} ]\n", "not-built"),
    (f"commit {FIX}\r\nAuthor: a\r\n", "not-built"),
    (f"From {commit('other')} Mon Sep 17 00:00:00 2001\n\nThis follows\ncommit {FIX}\n", "affected"),
    (f"From {commit('other')} Mon Sep 17 00:00:00 2001\n\nThis reverts commit {commit('b')} which is\n"
     f"commit {FIX} upstream.\n", "affected"),
])
def test_a_patch_counts_for_the_commit_that_it_says_it_is(feed, kernels, head, verdict):
    assert judge(feed, kernels.old, head + inside(LEFT_OUT))["verdict"] == verdict


def test_a_patch_that_is_cut_short_is_refused(feed, kernels, tmp_path):
    feed.add(CVE, "5.10:7.0", files=[SCAN])
    (tmp_path / "a.patch").write_text(patch(inside(LEFT_OUT)).partition("+\ta = 2")[0])

    refusal = refit("triage", "--feed", feed, "--bundle", kernels.old, "--diffs", tmp_path / "a.patch", status=2).stderr

    assert "a.patch: it is cut short, in a hunk of mm/vmscan.c" in refusal


def test_a_bundle_with_no_lines_is_judged_by_its_files_and_options(feed, kernels, tmp_path):
    older = changed(kernels, tmp_path, drop=["lines.txt", "fixes.txt"])

    assert judge(feed, older, patch(inside(LEFT_OUT)), title=f"mm: fix {LEFT_OUT}()")["verdict"] == "affected"
    assert judge(feed, older, files=["include/linux/netfilter.h", "net/netfilter/core.c"],
                 title="netfilter: a bug")["verdict"] == "not-built"


HOOKS = ["include/linux/netfilter.h", "net/netfilter/core.c"]


@pytest.mark.parametrize("title, files, description, expected", [
    ("netfilter: a bug", HOOKS, "", ("not-built", None)),
    ("a bug", HOOKS, "", ("review", "doubtful")),
    ("netfilter: a bug", ["net/ipv4/route.c"], "", ("affected", "doubtful")),
    ("netfilter: a bug in ip_route_output_flow()", HOOKS, "", ("review", "doubtful")),
    ("net: a bug", ["include/linux/skbuff.h", "net/sched/cls_api.c"], "", ("review", "doubtful")),
    ("ipv6: a bug", ["include/net/ip6_route.h", "net/ipv6/ip6mr.c"], "", ("review", "doubtful")),
    ("sched/core: a bug", ["kernel/sched/core.c"], "", ("affected", "likely")),
    ("slab: a bug", ["mm/slub.c"], "", ("affected", "likely")),
    ("bpf: a bug", ["net/core/filter.c"], "", ("affected", "likely")),
    ("bpf: a bug", ["net/core/filter.c"], "The verifier lets it pass", ("not-built", None)),
    ("bpf: a bug", ["net/core/filter.c"], "The verifier does not see a classic filter", ("affected", "likely")),
    ("virtio_net: unwind the start of XDP", ["drivers/net/virtio_net.c"], "The XDP queue leaks", ("affected", "likely")),
    ("mm: a bug with THP", [SCAN], "A THP is split", ("not-built", None)),
    ("mm: a bug with THP", [SCAN], "It shows with CONFIG_TRANSPARENT_HUGEPAGE=n, and any THP", ("affected", "likely")),
    ("mm: a bug without THP", [SCAN], "No THP is split", ("affected", "likely")),
    ("veth: a bug", ["drivers/net/veth.c", "net/core/skbuff.c"], "", ("not-built", None)),
    ("net: a bug", ["drivers/net/veth.c", "net/core/skbuff.c"], "", ("affected", "likely")),
    (f"mm: fix {LEFT_OUT}()", [SCAN], "", ("not-built", None)),
    (f"mm: fix {LEFT_OUT}()", ["mm/rmap.c"], "", ("affected", "likely")),
    (f"mm: fix {BUILT}()", [SCAN], f"{LEFT_OUT}() calls it", ("affected", "confirmed")),
    ("mm: a bug", [SCAN], f"{LEFT_OUT}+0x10", ("affected", "doubtful")),
    ("mm: a bug", [SCAN], f"With CONFIG_LRU_GEN, {LEFT_OUT}() races with {BUILT}()", ("affected", "likely")),
    ("mm: a bug", ["include/linux/mm.h", "mm/nommu.c"], "With !CONFIG_DEBUG_VM it goes unseen", ("review", "doubtful")),
    ("ipv4: use skb_dst_update_pmtu()", ["include/net/dst.h", "net/ipv4/route.c"], "", ("affected", "doubtful")),
    ("tcp, mptcp: a bug", ["net/ipv4/tcp.c", "net/mptcp/protocol.c"], "", ("affected", "doubtful")),
    ("mm: a bug, for anon and hugetlb", ["mm/gup.c"], "follow_page_pte() and hugetlb have it", ("affected", "likely")),
    ("bpf: a bug", ["net/core/filter.c"], "bpf_skb_load_helper_8() reads too far", ("affected", "likely")),
    ("a bug", ["lib/crc/crc32-main.c"], "", ("review", "likely")),
    ("a bug", ["arch/x86/boot/startup/map_kernel.c"], "", ("review", "likely")),
    ("a bug", ["fs/newfs/inode.c"], "", ("not-built", None)),
    ("a bug", ["kernel/fork/clone.c"], "", ("review", "likely")),
    ("a bug", ["kernel/tasks/fork.c"], "", ("review", "likely")),
    ("a bug", ["mm/vma.c"], "", ("review", "likely")),
])
def test_with_no_diff_only_two_signs_close_a_cve(feed, kernels, title, files, description, expected):
    found = judge(feed, kernels.old, title=title, files=files, description=description)

    assert (found["verdict"], found["built_in"]) == expected, found["reason"]


def test_the_list_is_in_order_of_how_surely_a_bug_is_there_and_who_can_reach_it(feed, kernels):
    for number, (title, cvss) in enumerate([(f"fix {BUILT}()", FULL_CONTROL.replace("PR:L", "PR:H")), ("a bug", FULL_CONTROL),
                                            ("a bug", FULL_CONTROL.replace("PR:L", "PR:H")), ("kasan: a bug", FULL_CONTROL)]):
        feed.add(f"CVE-2026-100{number}", files=[SCAN], title=title, cvss=cvss)

    assert [(cve["built_in"], cve["reach"]) for cve in triage(feed, "--bundle", kernels.old)["cves"]] == [
        ("confirmed", "root"), ("likely", "user"), ("likely", "root"), ("doubtful", "user")]


def test_the_sources_changelog_closes_only_what_the_feed_has_not_heard_of(feed, kernels, tmp_path):
    bundle = changed(kernels, tmp_path, fixes=f"fixes {CVE} 6.1.160\n")
    feed.add("CVE-2026-1001", "5.10:6.1.159")

    found = judge(feed, bundle)
    assert (found["verdict"], found["fixed_in"]) == ("fixed", "6.1.160") and "ChangeLog-6.1.160" in found["reason"]

    feed.add("CVE-2026-1001", "5.10:6.1.160")
    assert judge(feed, bundle)["verdict"] == "affected"


def test_debians_package_says_what_it_fixes(kernels):
    assert kernels.old.files()["fixes.txt"].count(b"\nfixes CVE-") > 1000
    assert "listed_fixes" not in kernels.old.manifest["source"]


def changelog(*entries):
    return "".join(f"linux (6.1.{stable}-1) bookworm; urgency=high\n\n  * New upstream stable update:\n"
                   f"    https://example.com/ChangeLog-6.1.{stable}\n" + "".join(f"    - {item}\n" for item in items)
                   + "\n -- A <a@example.com>  Mon, 04 May 2026 10:00:00 +0000\n\n" for stable, items in entries)


TAGGED, REVERT = f"[x86] cpu: a fix ({CVE})", '[x86] Revert "x86/cpu: a fix"'


@pytest.mark.parametrize("entries, verdict", [
    ([(161, ["other"]), (160, [TAGGED])], "fixed"),
    ([(161, [REVERT]), (160, [TAGGED])], "affected"),
    ([(160, [TAGGED, REVERT])], "affected"),
    ([(161, [TAGGED]), (160, [TAGGED, REVERT])], "fixed"),
    ([(160, [REVERT, TAGGED])], "fixed"),
    ([(160, [TAGGED, 'cpu: revert "x86/cpu: a fix"'])], "affected"),
    ([(160, [f"[x86] KVM: a fix (Closes: #1) ({CVE})", 'Revert "KVM: x86: a fix"'])], "affected"),
    ([(160, [TAGGED, 'Revert "x86/cpu: not a fix"'])], "fixed"),
])
def test_a_revert_in_debians_changelog_takes_its_tag_back(feed, tmp_path, entries, verdict):
    feed.add(CVE, "5.10:7.0")
    (tmp_path / "changelog").write_text(changelog(*entries))

    assert cves(feed, "--feed", tmp_path / "changelog", "--version=6.1.170")[CVE]["verdict"] == verdict


def test_a_releases_log_closes_by_commit_and_a_revert_reopens(feed, kernels, tmp_path):
    carried = judge(feed, changed(kernels, tmp_path, fixes=f"carries {FIX} 6.1.160\n"))
    reverted = judge(feed, changed(kernels, tmp_path, fixes=f"reverts {commit(CVE + '6.1.150')} 6.1.160\n"),
                     pairs="5.10:6.1.150")

    assert (carried["verdict"], reverted["verdict"]) == ("fixed", "review")
    assert "release 6.1.160 carries its fix" in carried["reason"] and "release 6.1.160 reverts its fix" in reverted["reason"]


def test_a_revert_wins_over_what_names_the_fix_another_way(feed, kernels, tmp_path):
    backport = f"carries {commit(CVE + '6.1.150')} 6.1.150\nreverts {FIX[:12]} 6.1.160\n"
    assert judge(feed, changed(kernels, tmp_path, fixes=backport), pairs="5.10:6.1.150 5.10:7.0")["verdict"] == "review"

    feed.add(CVE, "5.10:7.0")
    (tmp_path / "changelog").write_text(changelog((160, [TAGGED])))
    bundle = changed(kernels, tmp_path, fixes=f"reverts {CVE} 6.1.160\n")
    assert cves(feed, "--feed", tmp_path / "changelog", "--bundle", bundle)[CVE]["verdict"] == "affected"


def verdict_on(coordinator, cve=CVE):
    return coordinator.get(f"/v1/cves/{cve}")["kernels"][0]["verdict"]


def test_a_coordinator_fetches_a_diff_once_and_only_for_what_is_open(stocked, feed, serve):  # noqa: F811
    server = serve({f"/patch?id={FIX}": patch(inside(LEFT_OUT)).encode()})
    feed.add(CVE, "5.10:6.6.9 5.10:7.0", files=[SCAN])
    feed.add("CVE-2026-1001", "5.10:7.0", files=["fs/btrfs/inode.c"])
    feed.add("CVE-2026-1002", "5.10:6.1.9", files=[SCAN])
    stocked.refit("feed", "add", "cna", feed)
    url = f"http://{server.host}/patch?id={{commit}}"
    assert "feed_hosts" in stocked.refit("feed", "add", "diffs", url, status=2).stderr and server.requests == []
    allow(stocked, server.host)

    assert "holds 1 diffs" in stocked.refit("feed", "add", "diffs", url).stdout
    stocked.restart()
    stocked.refit("feed", "sync", "diffs")

    assert server.requests == [f"/patch?id={commit(CVE + '6.6.9')}", f"/patch?id={FIX}"]
    assert verdict_on(stocked) == "not-built" and stocked.get("/v1/wanted-diffs") == {"wanted": {}}


def test_a_page_that_is_not_the_commit_is_refused(feed, kernels, serve, tmp_path):  # noqa: F811
    server = serve({f"/{FIX}": patch(inside(LEFT_OUT), id=commit("other")).encode()})
    feed.add(CVE, "5.10:7.0", files=[SCAN])

    result = refit("triage", "--feed", feed, "--bundle", kernels.old, "--diffs", f"http://{server.host}/{{commit}}",
                   env={"no_proxy": "*", "REFIT_CACHE": str(tmp_path)}, status=None)

    assert result.returncode != 0 and "is not that commit's patch" in result.stderr


def test_a_commit_that_cannot_be_read_holds_up_no_other(feed, kernels, serve, tmp_path):  # noqa: F811
    huge = commit("CVE-2026-00017.0")
    server = serve({f"/{huge}": patch(*(inside(f"f{n}") for n in range(5001)), id=huge).encode(),
                    f"/{FIX}": patch(inside(LEFT_OUT)).encode()})
    for name in ("CVE-2026-0001", CVE):
        feed.add(name, "5.10:7.0", files=[SCAN])

    result = refit("triage", "--feed", feed, "--bundle", kernels.old, "--diffs", f"http://{server.host}/{{commit}}", "--json",
                   env={"no_proxy": "*", "REFIT_CACHE": str(tmp_path)})

    assert [cve["id"] for cve in json.loads(result.stdout)["cves"]] == ["CVE-2026-0001"] and huge[:12] in result.stderr


def test_diffs_come_from_a_git_clone(stocked, feed, kernels, tmp_path):
    def git(*arguments):
        return subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments],
                              cwd=tmp_path / "linux", check=True, capture_output=True, text=True).stdout.strip()

    (tmp_path / "linux/mm").mkdir(parents=True)
    git("init")
    for value in "12":
        (tmp_path / "linux" / SCAN).write_text(f"void {LEFT_OUT}(void)\n{{\n" + "\tcall();\n" * 5 + f"\ta = {value};\n}}\n")
        git("add", ".")
        git("commit", "-m", "a fix")
    feed.add(CVE, "5.10:7.0", files=[SCAN]).with_suffix(".dyad").write_text(
        f"5.10:0:6.6.9:{commit('elsewhere')}\n5.10:0:7.0:{git('rev-parse', 'HEAD')}\n")
    stocked.refit("feed", "add", "cna", feed)

    stocked.refit("feed", "add", "diffs", tmp_path / "linux")

    shown = refit("cve", "show", CVE, "--feed", feed, "--bundle", kernels.old, "--diffs", tmp_path / "linux", "--json")
    assert verdict_on(stocked) == json.loads(shown.stdout)["kernels"][0]["verdict"] == "not-built"


def test_a_sign_overrules_no_person_and_a_priority_is_no_dismissal(stocked, feed, tmp_path):
    feed.add(CVE, "5.10:7.0", files=[SCAN])
    feed.add("CVE-2026-1001", "5.10:7.0", files=[SCAN], title=f"fix {LEFT_OUT}()")
    stocked.refit("feed", "add", "cna", feed)
    stocked.refit("cve", "decide", CVE, "--verdict=affected", "--reason=it was reproduced")
    stocked.refit("cve", "decide", "CVE-2026-1001", "--priority=escalation", "--reason=it is a use after free")
    assert verdict_on(stocked, "CVE-2026-1001") == "not-built"
    (tmp_path / "a.mbox").write_text(patch(inside(LEFT_OUT)) + patch(inside(BUILT), id=commit("CVE-2026-10017.0")))

    stocked.refit("feed", "add", "diffs", tmp_path / "a.mbox")

    assert verdict_on(stocked) == verdict_on(stocked, "CVE-2026-1001") == "affected"
