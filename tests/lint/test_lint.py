"""The project's own linters can fail."""
import pytest

from tests.lint import layers, writers


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


@pytest.mark.parametrize("includes, fault", [
    ({"high/a.c": "low/b.h"}, None),
    ({"low/b.c": "side/c.h"}, "low/b.c may not include side/c.h"),
    ({"low/new/b.c": "low/b.h"}, "layers.txt lacks low/new"),
    ({"low/a.c": "low/b.h", "low/b.c": "low/a.h"}, "a circle: low/"),
    ({"high/a.c": "side/b.h", "side/c.c": "high/d.h"}, "a circle: "),
])
def test_includes_keep_to_the_table_and_form_no_circle(tmp_path, includes, fault):
    write(tmp_path, {"layers.txt": "low:\nhigh: low\n    side\nside: high\n",
                     **{name: f'#include "{header}"\n' for name, header in includes.items()}})

    assert [found[:len(fault or "")] for found in layers.find_faults(tmp_path)] == ([fault] if fault else [])


@pytest.mark.parametrize("name, line, is_fault", [
    ("orders.c", "sandbox->order.move++;", False),
    ("other.c", "if (sandbox->order.move == 1)", False),
    ("other.c", "sandbox->order.move = 1;", True),
    ("other.c", "shared_text_replace(&sandbox->order.kernel, kernel);", True),
])
def test_a_part_of_a_sandbox_has_one_writer(tmp_path, name, line, is_fault):
    write(tmp_path, {"coordinator/model/sandbox-order.h": "/* Only fleet/orders.c writes it. */",
                     f"coordinator/fleet/{name}": line})

    assert len(writers.find_faults(tmp_path)) == is_fault
