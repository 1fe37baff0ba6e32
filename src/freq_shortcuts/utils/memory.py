"""Making the C allocator suit long runs of a network on the CPU."""

import ctypes
import platform

import pyarrow as pa

# The numbers of two of `mallopt`'s parameters, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3

_LARGEST_HEAP_BLOCK = 32 * 2**20  # bytes; a larger block is mapped afresh each time
_FREE_BYTES_KEPT = 256 * 2**20  # at the top of the heap, before any go back to the system


def keep_freed_memory() -> None:
    """Make glibc reuse freed activations rather than fault their pages in for every batch.

    It affects the whole process, so programs call it and the library doesn't.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, _FREE_BYTES_KEPT)


def release_freed_memory() -> None:
    """Give the system back the freed memory that lies between what is still held.

    Small results that outlive large batches leave gaps that no later batch fits. With 1,000
    classes those would add up to gigabytes.
    """
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
