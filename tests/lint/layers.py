"""Holds the includes against layers.txt, and finds circles between folders or files. Prints what is wrong."""
import graphlib
import pathlib
import re
import sys

GENERATED = ".pb-c.h"


def read_table(top):
    """For each folder, the others that it may use."""
    text = re.sub(r"#.*", "", (top / "layers.txt").read_text())
    return {folder: uses.split() for folder, uses in re.findall(r"^(\S+):(.*(?:\n +.*)*)", text, re.MULTILINE)}


def read_includes(top, table):
    sources = [path for root in {folder.split("/")[0] for folder in table} for path in (top / root).rglob("*.[ch]")]
    return {str(path.relative_to(top)): re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
            for path in sorted(sources)}


def folder_of(path):
    return path.rpartition("/")[0]


def allows(uses, folder):
    return any(pathlib.PurePath(folder).match(use) for use in uses)


def find_circles(edges):
    graph = {}
    for user, used in edges:
        if user != used:
            graph.setdefault(user, set()).add(used)
    circles = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return circles
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            circles.append(f"a circle: {' -> '.join(circle)}")
            graph[circle[0]].remove(circle[1])


def find_faults(top):
    table = read_table(top)
    includes = read_includes(top, table)
    edges = [(path, header) for path, headers in includes.items() for header in headers]

    faults = [f"layers.txt lacks {folder}" for folder in sorted(set(map(folder_of, includes)) - table.keys())]
    faults += [f"{path} may not include {header}" for path, header in edges
               if not allows([folder_of(path), *table.get(folder_of(path), ["*"])], folder_of(header))]

    # A source file and its header count as one.
    faults += find_circles((path[:-2], header[:-2]) for path, header in edges if not header.endswith(GENERATED))
    return faults + find_circles((folder_of(path), folder_of(header)) for path, header in edges)


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(pathlib.Path.cwd())) or None)
