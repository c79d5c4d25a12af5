"""Where the tests find things."""
import os
import pathlib

TOP = pathlib.Path(__file__).resolve().parent.parent
PROGRAMS = TOP / (os.environ.get("REFIT_TEST_BUILD") or "build/sanitized") / "bin"
RELEASE_PROGRAMS = TOP / "build/bin"
CACHE = pathlib.Path(os.environ.get("CACHE") or os.environ.get("REFIT_CACHE") or TOP / "build")
