"""An unmodified program of E2B's SDK, while its sandboxes' kernel is patched."""
import json
import pathlib
import subprocess

from tests.e2b.world import e2b_fleet, sdk_python


def test_a_running_process_and_a_paused_sandbox_keep_their_state_through_a_rollout():
    with e2b_fleet() as fleet, subprocess.Popen([sdk_python(), pathlib.Path(__file__).with_name("holder.py")], text=True,
                                                env=fleet.variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline() == "holding\n"
        rollout = fleet.roll_out(fleet.kernels.new)
        seen = program.communicate("\n", timeout=300)[0]

        assert (rollout["state"], rollout["carried"], program.returncode) == ("done", 1, 0)
        assert json.loads(seen) == [["1 before\n2 after\n", f"{fleet.kernels.new.release}\n"]] * 2
