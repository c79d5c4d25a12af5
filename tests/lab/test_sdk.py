"""The official SDKs, unmodified, under Debian's Node.js in a real guest. scripts/sdk-lab prepares them."""
import os
import pathlib

import pytest

from tests.e2e.brokered import HOST, PRICE, URL, brokering_fleet
from tests.e2e.harness import until
from tests.e2e.test_budgets import MESSAGE_COST, OPENAI_COST


def test_both_sdks_stream_and_show_a_refusal_without_retrying(root):
    folder = pathlib.Path(os.environ["REFIT_TEST_SDK"])

    with brokering_fleet(folder / "root.tar") as fleet:
        for name in ["anthropic", "openai"]:
            fleet.refit("secret", "set", name, f"--env={name.upper()}_API_KEY", f"--host={HOST}", f"--price={PRICE}",
                        input=fleet.provider.mint())
        fleet.refit("sandbox", "create", "a", "--memory=768M", "--secret=anthropic", "--secret=openai", "--budget=money=5",
                    f"--env=ANTHROPIC_BASE_URL={URL}", f"--env=OPENAI_BASE_URL={URL}/v1")
        fleet.refit("sandbox", "cp", folder / "app", "a:/app")

        assert fleet.shell("a", "node /app/stream.js").splitlines() == ["Hello there"] * 3 + ["3 attempts"]
        spent = until(lambda: (spent := fleet.sandbox("a")["spent"])["requests"] == 3 and spent)
        assert spent["money"] == pytest.approx(MESSAGE_COST + 2 * OPENAI_COST)

        fleet.refit("sandbox", "update", "a", "--budget=money=0.15")
        *errors, attempts = fleet.shell("a", "node /app/stream.js").splitlines()
        assert attempts == "3 attempts" and ["402" in error and "budget of 0.15" in error for error in errors] == [True] * 3
