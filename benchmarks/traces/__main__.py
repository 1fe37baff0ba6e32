"""Tune the thresholds of traces, and rate the defaults on the held-out part."""

import argparse

from benchmarks.traces import carriers, remedies, shuffling
from benchmarks.traces.summary import report, rules
from benchmarks.traces.tuning import tune
from freq_shortcuts.base.memory import keep_freed_memory

steps = {"tune": tune, "held_out": report, "rules": rules, "carriers": carriers.report}
steps |= {"shuffling": shuffling.report, "remedies": remedies.report}
parser = argparse.ArgumentParser("python -m benchmarks.traces", description=__doc__)
parser.add_argument("step", choices=steps)
keep_freed_memory()
steps[parser.parse_args().step]()
