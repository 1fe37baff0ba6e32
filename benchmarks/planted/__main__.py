"""Tune the thresholds, compare the searches, and rate the defaults on the held-out part."""

import argparse

from benchmarks.planted.summary import report, rules
from benchmarks.planted.tuning import compare_searches, tune
from freq_shortcuts.base.memory import keep_freed_memory

STEPS = {"tune": tune, "searches": compare_searches, "held_out": report, "rules": rules}

parser = argparse.ArgumentParser("python -m benchmarks.planted", description=__doc__)
parser.add_argument("step", nargs="?", choices=STEPS, help="by default, all of them")
chosen = parser.parse_args().step
keep_freed_memory()
for name, step in STEPS.items():
    if chosen in (None, name):
        step()
