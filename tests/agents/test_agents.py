"""Claude Code and Codex, unmodified, at work through the broker."""
import json

import pytest

from tests.agents.models import FILE, OUTPUT_TOKENS, TEXT
from tests.e2e.brokered import HOST, URL
from tests.e2e.harness import until

AGENTS = {
    "claude": ("ANTHROPIC_API_KEY", "claude-*,input=5,output=25,cache_write=6.25,cache_read=0.5",
               f"ANTHROPIC_BASE_URL={URL} claude --print 'Edit the file, then run the command' --allowedTools Write Bash"),
    "codex": ("CODEX_API_KEY", "gpt-*,input=5,output=25,cache_write=5,cache_read=0.5",
              f"""codex exec --skip-git-repo-check -c 'openai_base_url="{URL}/v1"' --sandbox "$MODE" 'Edit, then run'"""),
}


def calls(world, keys):
    lines = (world.provider.folder / "calls.log").read_text().splitlines()
    return [call for call in map(json.loads, lines) if call["key"] in keys]


def give_key(world, name, agent):
    variable, price, _ = AGENTS[agent]
    key = world.provider.mint()
    world.refit("secret", "set", name, f"--env={variable}", f"--host={HOST}", f"--price={price}", input=key)
    return key


@pytest.mark.parametrize("agent, settings", [
    ("claude", {"cpus": 2}),
    ("codex", {"environment": {"MODE": "danger-full-access"}}),
    ("codex", {"environment": {"MODE": "workspace-write"}, "channel": "containers"}),
], ids=["claude", "codex", "codex-in-its-own-sandbox"])
def test_an_agent_ends_its_task_across_a_new_key_and_another_branch_of_linux(world, create, request, agent, settings):
    name = request.node.callspec.id
    keys = [give_key(world, name, agent)]
    shell = create(name, secrets=[name], budget={"money": 5}, memory_mib=1536, **settings)

    # Its `exec` returns at once, as when a person starts it in tmux.
    shell(f"mkdir /work; cd /work; (set +e; {AGENTS[agent][2]} </dev/null >/tmp/said 2>&1; echo $? >/tmp/status) &")
    until(lambda: shell("ls /work/waiting /tmp/status 2>/dev/null || true"), 600)
    assert shell("ls /tmp/status 2>/dev/null || true") == "", shell("cat /tmp/said")

    keys.append(give_key(world, name, agent))
    if "channel" not in settings:
        assert world.roll_out(world.kernels.next_branch, channel=name)["carried"] == 1, world.sandbox(name)["last_swap"]
    shell("touch /work/go")

    assert until(lambda: shell("cat /tmp/status 2>/dev/null || true"), 600) == "0\n", shell("cat /tmp/said")
    assert shell(f"cat /work/{FILE} /work/shouted.txt") == TEXT + TEXT.upper() and "All done." in shell("cat /tmp/said")
    made = calls(world, keys)
    asked = [call for call in made if call["path"].endswith(("messages", "responses"))]
    assert [call["fault"] for call in made] == [None] * len(made) and [made[0]["key"], made[-1]["key"]] == keys
    assert len({call["request"]["model"] for call in asked if "tools" in str(call["request"])}) == 1
    cost = sum(5 * call["tokens"] + 25 * OUTPUT_TOKENS for call in asked) / 10**6
    until(lambda: world.sandbox(name)["spent"]["money"] == pytest.approx(cost), 30)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_ends_its_task_on_the_last_tenth_of_a_budget(world, create, agent):
    name = f"frugal-{agent}"
    key = give_key(world, name, agent)
    shell = create(name, {"MODE": "danger-full-access"}, secrets=[name], budget={"money": 0.5}, memory_mib=1536)

    assert "All done." in shell(f"mkdir /work; cd /work; touch go; {AGENTS[agent][2]} 2>&1")

    limits = [call["request"].get("max_tokens") or call["request"].get("max_output_tokens") for call in calls(world, [key])]
    assert all(25 * limit / 10**6 < 0.5 for limit in limits if limit) and any(limits)
    assert [call["fault"] for call in calls(world, [key])] == [None] * len(limits)
