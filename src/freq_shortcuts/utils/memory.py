"""Making the C allocator suit long runs of a network on the CPU."""

import ctypes
import platform

import pyarrow as pa

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Make glibc reuse freed activations rather than fault their pages in for every batch.

    It affects the whole process, so programs call it and the library doesn't.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 256 << 20)


def release_freed_memory() -> None:
    """Give back the gaps between what is still held.

    Small results that outlive large batches leave gaps that no later batch fits. With 1,000
    classes those would add up to gigabytes.
    """
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
