"""Tune the thresholds of traces, and rate the defaults on the held-out part."""

import argparse

from benchmarks.traces.summary import report
from benchmarks.traces.tuning import tune
from freq_shortcuts.base.memory import keep_freed_memory

parser = argparse.ArgumentParser("python -m benchmarks.traces", description=__doc__)
parser.add_argument("step", choices=["tune", "held_out"])
keep_freed_memory()
{"tune": tune, "held_out": report}[parser.parse_args().step]()
