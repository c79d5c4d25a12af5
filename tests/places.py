"""Where the tests find things."""
import os
import pathlib

TOP = pathlib.Path(__file__).resolve().parent.parent
PROGRAMS = TOP / "build/sanitized/bin"
RELEASE_PROGRAMS = TOP / "build/bin"
CACHE = pathlib.Path(os.environ.get("CACHE") or os.environ.get("REFIT_CACHE") or TOP / "build")
