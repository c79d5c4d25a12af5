"""The link's messages, compiled for Python."""
import functools
import importlib
import subprocess
import sys
import tempfile

from tests.places import TOP


@functools.cache
def link_messages():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["protoc", f"--python_out={folder}", "proto/link.proto", "proto/task.proto"], cwd=TOP, check=True)
        sys.path.insert(0, folder)
        return importlib.import_module("proto.link_pb2")
