"""What a process has used."""

import resource
import sys


def peak_gb(usage: resource.struct_rusage) -> float:
    """macOS counts bytes, and Linux kibibytes."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
