"""How every benchmark reports."""
import json

from tests.places import TOP


def report(name, rows, figures):
    """`rows` are for a person, and `figures` go to build/bench/NAME.json."""
    widths = [max(len(str(row[i])) for row in rows) for i in range(len(rows[0]))]
    for row in rows:
        print("  ".join(str(cell).ljust(width) for cell, width in zip(row, widths)).rstrip())

    path = TOP / "build/bench" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(figures, indent=2) + "\n")
    print(f"\n{json.dumps(figures)}\nSaved as {path.relative_to(TOP)}")
