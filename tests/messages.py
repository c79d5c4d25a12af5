"""The link's messages, compiled for Python."""
import functools
import importlib
import subprocess
import sys
import tempfile

from tests.places import TOP

NAMES = ["task", "link", "broker", "relocation"]


@functools.cache
def compile_messages():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"--python_out={folder}", *(f"proto/{name}.proto" for name in NAMES)], cwd=TOP, check=True)
        sys.path.insert(0, folder)
        return {name: importlib.import_module(f"proto.{name}_pb2") for name in NAMES}


def link_messages():
    return compile_messages()["link"]
