"""The history in past.py gives the figures that were worked out for it, however they are asked for."""
import contextlib
import csv
import io
import sqlite3

import pytest

from tests.e2e.past import DAY, FIGURES, HOSTILE, day, give_past, usec


def part(summary):
    return {key: summary[key] for key in FIGURES}


def test_the_api_and_the_command_line_give_the_figures(past):
    for reply in [past.get("/v1/latency"), past.json("latency")]:
        assert part(reply["summary"]) == FIGURES
        assert {group["name"]: group["latency"]["median_seconds"]
                for group in reply["by_priority"] + reply["by_channel"] + reply["by_label"]} == {
            "exploited": None, "escalation": 10 * DAY, "routine": 5 * DAY, "stable": 8 * DAY, "team=a": 4 * DAY,
            "team=b": 8 * DAY}
        assert {row["release"]: (row["closes"], row["coverage"]["p100"]["seconds"]) for row in reply["releases"]} == {
            "6.1.100": (0, 6 * DAY), "6.1.102": (4, 8 * DAY), "6.1.104": (1, 3 * DAY), "6.6.30": (0, None)}

    text = past.refit("latency").stdout
    assert "all 3 8d 0h 10d 0h 10d 0h 25% 50% 0" in " ".join(text.split())
    assert past.get("/v1/feeds")["feeds"][0]["revision"][:12] in text


def test_the_metrics_give_the_figures(past):
    lines = past.get("/metrics").decode().splitlines()
    metrics = {line.rpartition(" ")[0].replace('priority="any"', "*"): float(line.rpartition(" ")[2])
               for line in lines if 'priority="any"' in line}

    assert metrics == {
        **{f'refit_fix_latency_seconds{{*,statistic="{name}"}}': FIGURES["latency"][f"{name}_seconds"]
           for name in ["median", "p95", "worst"]},
        **{f'refit_fix_stage_seconds{{*,stage="{name}"}}': value for name, value in FIGURES["mean_stage_seconds"].items()},
        **{f'refit_cves{{*,state="{name}"}}': FIGURES[name] for name in ["open", "closed", "dismissed", "vacated"]},
        **{f'refit_remedy_{what}{{*,remedy="{name}"}}': 0
           for what in ["cves", "sandboxes"] for name in ["update", "branch", "none"]},
        "refit_exposed_again_cves{*}": 0,
        "refit_fix_latency_sample_cves{*}": 3, "refit_overdue_cves{*}": 0, "refit_fixed_before_disclosure_ratio{*}": 0.25,
        "refit_fixed_within_deadline_ratio{*}": 0.5, "refit_exposed_sandboxes{*}": 0,
        "refit_exposure_sandbox_seconds{*}": 224 * DAY}


def test_a_rollback_and_a_silent_node_put_off_full_coverage(past):
    cve = past.json("coverage", "CVE-2025-1001")

    assert [cve["coverage"][key]["seconds"] / DAY for key in ["p50", "p95", "p100"]] == [5, 10, 10]
    assert [point["covered"] for point in cve["curve"]] == [0, 6, 10, 6, 9, 10, 0, 0]
    assert cve["exposure_sandbox_hours"] == (80 - 2 * 10) * 24


def test_a_late_cve_gets_its_true_past_and_an_unknown_date_stays_unknown(past):
    late = past.get("/v1/coverage/CVE-2025-1002?clock=disclosure")["coverage"]["p100"]
    undated = past.get("/v1/coverage/CVE-2025-1005")

    assert (late["seconds"], late["ahead"], late["time"][:10]) == (0, True, day(12)[:10])
    assert undated["upstream"]["time"] is undated["coverage"]["p100"]["seconds"] is undated["stage_seconds"] is None


def test_a_period_holds_what_closed_in_it_and_what_was_open_at_its_end(past):
    early = past.json("latency", "--to", day(11))["summary"]
    late = past.json("latency", "--from", day(13), "--to", day(35))["summary"]

    assert (early["closed"], early["open"], early["oldest_open_seconds"]) == (0, 4, 21 * DAY)
    assert early["exposure"] == {"sandboxes": 1, "of": 10, "sandbox_hours": 79 * 24}
    assert (late["latency"]["sample"], late["latency"]["worst_seconds"], late["oldest_open_seconds"]) == (1, 5 * DAY, 5 * DAY)
    assert late["exposure"] == {"sandboxes": 10, "of": 10, "sandbox_hours": (44 + 50) * 24}


def test_a_selector_leaves_other_teams_out_of_the_exposure(past):
    summary = past.json("latency", "--to", day(11), "--selector", "team=b")["summary"]

    assert summary["exposure"] == {"sandboxes": 1, "of": 4, "sandbox_hours": (4 * 8 + 4 * 1 + 1 * 1) * 24}


def test_a_kernel_first_run_after_the_period_does_not_change_when_the_fleet_began(past):
    summary = past.json("latency", "--to", day(13))["summary"]

    assert (summary["closed"], summary["older_than_fleet"]) == (4, 1)


def test_nothing_is_overdue_or_open_once_its_sandboxes_are_gone(past):
    assert past.json("latency", "--to", day(39.5))["summary"]["overdue"] == 1

    later = past.json("latency", "--from", day(41))

    assert (later["summary"]["open"], later["by_label"], later["cves"]) == (0, [], [])


def test_a_cve_is_open_from_its_disclosure_though_its_fix_comes_later(coordinator, kernels, folder):
    give_past(coordinator, kernels, folder)
    (folder / "later.csv").write_text(f"6.1.106,{day(38)}\n")
    coordinator.refit("feed", "add", "later", folder / "later.csv", "--kind", "dates")
    coordinator.call("POST", "/v1/cves", {"id": "CVE-2025-1008", "introduced": "6.1.103", "fixed": ["6.1.106"],
                                          "files": ["kernel/fork.c"], "disclosed": day(25)})

    cve = coordinator.json("coverage", "CVE-2025-1008", "--to", day(35), status=None)

    assert (cve["state"], cve["age_seconds"], cve["overdue"], cve["exposure_sandbox_hours"]) == ("open", 10 * DAY, True, 2400)
    assert (cve["branch"]["version"], cve["published"]["time"]) == ("6.1.106", None)


def rewrite_history(coordinator, *statements):
    coordinator.kill()
    with contextlib.closing(sqlite3.connect(coordinator.state / "refit.db")) as database, database:
        for statement in statements:
            database.execute(statement)
    coordinator.start()


def test_a_channel_on_an_old_kernel_is_reported_beside_the_first_coverage_and_exposes_nobody_once_empty(
        coordinator, kernels, folder):
    old = give_past(coordinator, kernels, folder)["A"].digest
    coordinator.refit("channel", "create", "legacy", "--kernel", old)
    rewrite_history(coordinator, "INSERT INTO cohorts (id, channel, labels, kernel, vmm, vmm_digest, initramfs, other_kernels) "
                                 f"VALUES (7, 'legacy', '{{}}', '{old}', '', '', '', '')",
                    f"INSERT INTO samples VALUES ({usec(25)}, 7, 1), ({usec(27)}, 7, 0)")

    during, after = (coordinator.json("latency", "--to", day(when))["summary"] for when in (26, 28))

    assert during["latency"] == after["latency"] == FIGURES["latency"]
    assert (during["open"], during["exposure"]["sandboxes"], after["open"], after["exposed_again"]) == (5, 1, 0, 5)
    assert coordinator.get("/v1/coverage/CVE-2025-1001")["exposed_again"] == {"from": day(25), "to": day(27)}
    assert coordinator.json("latency", "--channel", "legacy")["summary"]["open"] == 0
    assert "No sandbox is running, so none is exposed" in coordinator.refit("latency", "--channel", "legacy").stdout


def test_no_time_is_counted_from_a_publication_that_is_unknown(coordinator, kernels, folder):
    give_past(coordinator, kernels, folder)
    coordinator.call("POST", "/v1/cves", {"id": "CVE-2025-1008", "introduced": "6.1.103", "files": ["kernel/fork.c"],
                                          "disclosed": day(19)})
    rewrite_history(coordinator, f"INSERT INTO samples VALUES ({usec(35)}, 2, 0), ({usec(35)}, 6, 0), ({usec(35)}, 1, 6)")

    [row] = [line for line in coordinator.refit("latency", "--to", day(36), "--all").stdout.splitlines()
             if "CVE-2025-1008" in line]

    assert row.split().count("unknown") >= 3 and "+20" not in row


def test_without_the_records_of_the_cna_what_is_open_is_not_known(coordinator, kernels, folder):
    give_past(coordinator, kernels, folder)
    coordinator.call("POST", "/v1/cves", {"id": "CVE-2025-1008", "introduced": "5.15", "fixed": ["6.1.102"],
                                          "files": ["kernel/fork.c"], "disclosed": day(3)})
    assert [group["open"] for group in coordinator.json("latency", "--to", day(28))["by_priority"]] == [None, 0, 0]
    coordinator.refit("feed", "rm", "cna")

    summary = coordinator.json("latency", "--to", day(28))["summary"]
    text = coordinator.refit("latency", "--to", day(28)).stdout

    assert (summary["open"], summary["overdue"], summary["exposure"]["sandboxes"]) == (None, None, None)
    assert "What is open is not known: no feed has" in text and "exposed" not in text
    metrics = coordinator.get("/metrics").decode()
    assert "refit_verdicts_known 0" in metrics and 'state="open"' not in metrics


def test_a_date_as_the_end_includes_that_day(past):
    assert past.json("latency", "--to", day(12)[:10])["to"].startswith(day(12)[:10] + "T23:59:59")


def test_the_export_has_every_cve_and_no_formula(past):
    rows = {row["cve"][-1]: row for row in csv.DictReader(io.StringIO(past.refit("latency", "--csv").stdout))}

    assert [rows[number]["state"] for number in "1234567"] == ["closed"] * 5 + ["vacated", "dismissed"]
    assert float(rows["1"]["p100_seconds"]) == 10 * DAY and rows["5"]["p100_seconds"] == ""
    assert rows["6"]["title"] == "'" + HOSTILE


@pytest.mark.parametrize("arguments, words", [
    (["--from", "yesterday"], "from"), (["--from", day(9), "--to", day(8)], "start before"),
    (["--selector", "colour=red"], "reporting_labels"), (["--csv", "--json"], "either"),
    (["--to", day(-3)], "before the fleet's first sandbox"),
])
def test_a_bad_question_is_explained(past, arguments, words):
    assert words in past.refit("latency", *arguments, status=2).stderr
