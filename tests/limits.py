"""The figures of the code's limits, read from its #define lines."""
import collections
import functools
import pathlib
import re

from tests.places import TOP

FOLDERS = ["cli", "coordinator", "kernel-builds", "lib", "node-agent", "proto"]
SIZES = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
NAME = r"(?:[\w./-]+:)?\b[A-Z][A-Z0-9_]+"


@functools.cache
def definitions():
    found = collections.defaultdict(dict)
    sources = [path for folder in FOLDERS for path in (TOP / folder).rglob("*.[ch]")]
    for path in [*sources, pathlib.Path("/usr/include/jansson_config.h")]:
        for name, text in re.findall(r"^#define (\w+) +(.+?)(?: +/\*.*)?$", path.read_text(), re.MULTILINE):
            found[name][str(path)] = text
    return found


def limit(expression):
    """The value of `NAME`, of `FILE:NAME` where several files define that, or of arithmetic on them."""
    def value(match):
        file, _, name = match[0].rpartition(":")
        texts = [text for path, text in definitions()[name].items() if not file or path.endswith(f"/{file}")]
        assert len(texts) == 1, f"{match[0]} is defined {len(texts)} times"
        return str(limit(texts[0]))

    arithmetic = re.sub(NAME, value, re.sub(r"UINT64_C|\((?:size_t|uint64_t)\)", "", expression))
    assert re.fullmatch(r"[\d ()*/<+-]+", arithmetic), f"{expression} is not a number"
    return eval(arithmetic.replace("/", "//"))


def names_figure(message, expression):
    """Whether an error gives this limit, as a number or as a size."""
    figure = limit(expression)
    forms = [str(figure), *(f"{figure // size} {unit}" for unit, size in SIZES.items() if figure % size == 0)]
    return bool(re.search(rf"(?<![\w.])({'|'.join(forms)})\b", message))
