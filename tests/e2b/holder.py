"""A program for E2B, which knows nothing of Refit. It holds two sandboxes until it is told to go on."""
import json

from e2b import Sandbox

COUNTER = "python3 -u -c 'import sys\nfor number, line in enumerate(sys.stdin, 1): print(number, line.strip())'"

running, resting = Sandbox.create(timeout=900), Sandbox.create(timeout=900)
counters = [sandbox.commands.run(COUNTER, background=True, stdin=True, timeout=0) for sandbox in (running, resting)]
for counter in counters:
    counter.send_stdin("before\n")
resting.pause()
print("holding", flush=True)

input()
resting.connect()
for counter in counters:
    counter.send_stdin("after\n")
    counter.close_stdin()
print(json.dumps([[counter.wait().stdout, sandbox.commands.run("uname -r").stdout]
                  for counter, sandbox in zip(counters, (running, resting))]))
