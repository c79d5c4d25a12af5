"""Other people's tools, on the API, its description and the sign-in. scripts/readers-lab fetches them."""
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from tests.e2e.authority import Authority
from tests.e2e.harness import free_port, until
from tests.e2e.identity_provider import CLIENT_SECRET
from tests.e2e.openapi import OPERATIONS
from tests.e2e.test_sign_in import Company
from tests.places import TOP

DESCRIPTION = TOP / "proto/openapi.yaml"
STREAMED = {"connectToPort", "getTaskLogs", "awaitTask"}


def run(*command, **options):
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_javascript_tools_load_the_description(readers, tmp_path):
    node = readers / "node"
    run(node, "--eval", "import('@apidevtools/swagger-parser').then(parser => parser.default.validate(process.argv[1]))",
        DESCRIPTION, cwd=readers)
    run(node, "node_modules/.bin/openapi-typescript", DESCRIPTION, "--output", tmp_path / "refit.ts", cwd=readers)
    run(node, "node_modules/.bin/tsc", "--strict", "--noEmit", "--types", "axe-core", "--lib", "es2020,dom",
        "--moduleResolution", "node", tmp_path / "refit.ts", cwd=readers)

    assert all(f"{operation['operationId']}: {{" in (tmp_path / "refit.ts").read_text() for operation in OPERATIONS.values())


def test_a_generated_python_client_reads_a_fleet(readers, own_mixed, tmp_path):
    programs = readers / "python/bin"
    run(programs / "openapi-spec-validator", DESCRIPTION)
    output = run(programs / "openapi-python-client", "generate", "--path", DESCRIPTION, "--meta", "none",
                 "--output-path", tmp_path / "refit", env={"PATH": str(programs)})

    # It has no type for a stream of JSON lines.
    assert output.count("WARNING") == output.count("Unsupported content_type application/x-ndjson") == len(STREAMED)
    assert run(programs / "python", "-c", f"""if True:
        import ssl, refit
        from refit.api.default import get_latency, get_sandbox
        client = refit.AuthenticatedClient({own_mixed.url!r}, {own_mixed.token!r}, httpx_args={{"trust_env": False}},
                                           verify_ssl=ssl.create_default_context(cafile="{own_mixed.state}/tls.crt"))
        print(get_sandbox.sync("box-1", client=client).kernel.release, get_latency.sync(client=client).cve_count)""",
               cwd=tmp_path).split() == ["6.1.100", "7"]


def test_schemathesis_finds_no_reply_that_breaks_the_description(root, readers, own_mixed, tmp_path):
    def check(*selection):
        # A request that fits the description may still name what does not exist, so it may be refused.
        print(run(readers / "python/bin/schemathesis", "run", DESCRIPTION, "--url", own_mixed.url, "--no-color", *selection,
                  "--header", f"Authorization: Bearer {own_mixed.token}", "--tls-verify", own_mixed.state / "tls.crt",
                  "--exclude-checks", "positive_data_acceptance", "--phases", "coverage,fuzzing", "--max-examples", "15",
                  "--seed", "1", "--request-timeout", "60", "--suppress-health-check", "all", "--output-truncate", "false",
                  cwd=tmp_path, env={"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(readers)}))

    # Events can be followed for ever. A rotation replaces the certificate. The other two may lock it out, and come last.
    check("--exclude-operation-id-regex", "^(listEvents|startRotation|replaceTokenSecret|revokeToken)$")
    own_mixed.get("/v1/status")
    check("--include-operation-id-regex", "^(replaceTokenSecret|revokeToken)$")


@pytest.fixture
def company(readers, folder):
    authority, port = Authority(folder), free_port()
    daemon = Company(folder, authority, f"https://localhost:{port}")
    daemon.change_sign_in(scopes=["email", "groups"])
    daemon.start()
    with subprocess.Popen([readers / "node", "provider.js", str(port), f"{daemon.public}/sign-in/callback", CLIENT_SECRET,
                           *authority.sign("provider")], cwd=readers, stdout=subprocess.PIPE, text=True) as provider:
        assert "listening\n" in provider.stdout
        yield daemon
        provider.kill()
    daemon.kill()


@pytest.mark.parametrize("login, words", [("platform", "platform@example.com, as admin"), ("sales", "is in no group")])
def test_a_real_provider_signs_people_in_by_their_groups(company, browser, login, words):
    browser.driver.get(f"{company.public}/#/security")
    browser.await_text("company account")
    browser.find("#provider").click()

    until(lambda: browser.script("return document.querySelector('input[name=login]')")).send_keys(
        login, Keys.TAB, "password", Keys.ENTER)
    browser.await_text("Continue")
    browser.find("button[type=submit]").click()

    browser.await_text(words)
    assert login == "sales" or "admin admin" in browser.await_text("API tokens")
    browser.faults()  # the provider's own pages ask for fonts
