"""A fleet whose sandboxes have secrets for the provider in provider.py."""
import contextlib
import itertools
import json
import secrets
import subprocess

from tests.e2e import provider
from tests.e2e.fleet import running_fleet
from tests.e2e.harness import SANITIZER_REPORT, until
from tests.e2e.outside import PROVIDER, SERVER, Outside
from tests.places import TOP

HOST = "models.example.com"
URL = f"https://{HOST}"
PLAIN_CURL = 'curl -sS --max-time 280 -H "Authorization: Bearer $KEY"'
CURL = f"{PLAIN_CURL} --cacert $NODE_EXTRA_CA_CERTS"  # an emulated guest takes seconds to read all public CAs
PRICE = "model-*,input=1000,output=2000,cache_write=1250,cache_read=100"
NUMBERS = itertools.count()


class Provider:
    def __init__(self, outside, program=(provider.__file__, PROVIDER)):
        self.folder = outside.folder
        for name in ["keys", "requests.log"]:
            (self.folder / name).touch()
        outside.start("env", f"PYTHONPATH={TOP}", "/usr/bin/python3", *program, stderr=subprocess.DEVNULL)
        until(lambda: PROVIDER in outside.run("ss", "-Hltn"))

    def mint(self):
        key = f"sk-test-{secrets.token_urlsafe(30)}"
        with (self.folder / "keys").open("a") as keys:
            keys.write(f"{key}\n")
        return key

    def requests(self):
        return [json.loads(line) for line in (self.folder / "requests.log").read_text().split("\n")[:-1]]

    def open_gate(self, name):
        (self.folder / name).touch()


class KeyedSandbox:
    """A sandbox with a secret of its own, both of one name, which its tasks find in KEY."""

    def __init__(self, fleet, *terms, key=None, **request):
        self.fleet, self.name, self.key = fleet, f"t{next(NUMBERS)}", key or fleet.provider.mint()
        fleet.refit("secret", "set", self.name, "--env=KEY", f"--host={HOST}", *terms, input=self.key)
        fleet.create(self.name, **{"secrets": [self.name], "memory_mib": 256, "disk_mib": 128, **request})
        self.await_key()

    def await_key(self):
        until(lambda: not self.fleet.get(f"/v1/secrets/{self.name}")["nodes"]["missing"])

    def shell(self, script, **options):
        return self.fleet.shell(self.name, script, **options)

    def curl(self, path, arguments="", **options):
        return self.shell(f"{CURL} {arguments} '{URL}{path}'", **options)

    def start(self, *command):
        return self.fleet.coordinator.start_refit("sandbox", "exec", self.name, "--", *command, stdin=subprocess.PIPE,
                                                  stderr=subprocess.STDOUT, bufsize=0)

    def spent(self):
        return self.fleet.sandbox(self.name)["spent"]

    def await_spent(self, requests):
        return until(lambda: (spent := self.spent())["requests"] >= requests and spent)

    def await_money(self, money):
        """A request that is counted with the provider first is among the `requests` before its price is known."""
        until(lambda: self.spent()["money"] >= money * 0.999999)
        return self.spent()["money"]

    def sent(self):
        return [request for request in self.fleet.provider.requests() if request["key"] == self.key]


def refusal(text):
    return json.loads(text)["error"]


@contextlib.contextmanager
def brokering_fleet(image=None, make_provider=Provider, memory="2G", node=None, **settings):
    with running_fleet(secret_lease="15s", **settings) as fleet, Outside(fleet.folder / "outside") as fleet.outside:
        fleet.provider = make_provider(fleet.outside)
        fleet.settings = {"resolvers": [SERVER], "memory": memory, "upstream_ca_file": str(fleet.outside.folder / "site.crt")}
        fleet.agent = fleet.add_agent(node, **fleet.settings)
        fleet.coordinator.call("PUT", "/v1/policies/default", {"allow": ["*.example.com", "*.example.net"]})
        if image:
            fleet.refit("image", "import", image, timeout=900)
        yield fleet

        for daemon in [fleet.coordinator, *fleet.agents]:
            assert not SANITIZER_REPORT.search(daemon.log()), daemon.log()


@contextlib.contextmanager
def keyed_sandboxes(fleet):
    """Gives what makes them, and removes them afterwards."""
    made = []
    try:
        yield lambda *terms, **request: made.append(KeyedSandbox(fleet, *terms, **request)) or made[-1]
    finally:
        print(fleet.coordinator.log()[-1000:], fleet.agent.log()[-1000:])
        for keyed_sandbox in made:
            fleet.refit("sandbox", "rm", keyed_sandbox.name)
