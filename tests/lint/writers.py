"""Holds each part of a sandbox to the one file that its header names as its writer. Prints what is wrong."""
import pathlib
import re
import sys

# It fills in what is looked up when a sandbox is indexed.
INDEXER = "coordinator/model/indexes.c"


def writes(text, part):
    field = rf"sandbox->{part}(?:\.|->)\w+"
    return re.search(rf"{field} *(?:[-+|&]?=[^=]|\+\+|--)|(?:replace\w*\(&|STRING_COPY\(|TAKE_\w+\(){field}", text)


def find_faults(top):
    writers = {path.stem.removeprefix("sandbox-"): "coordinator/" + re.search(r"Only (\S+) writes it", path.read_text())[1]
               for path in top.glob("coordinator/model/sandbox-*.h")}
    sources = {str(path.relative_to(top)): path.read_text() for path in sorted(top.glob("coordinator/**/*.c"))}

    return [f"{name} writes a sandbox's {part}, which only {writer} may"
            for name, text in sources.items() for part, writer in writers.items()
            if name not in (writer, INDEXER) and writes(text, part)]


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(pathlib.Path.cwd())) or None)
