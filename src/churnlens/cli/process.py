"""Settings for a process that runs one command and ends. The library alone leaves them to its host."""

import atexit
import gc
import os

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def spare_needless_work() -> None:
    """Each of these saves about a tenth of a second."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its own threads would only spin as it loads
    gc.set_threshold(200_000)  # loading the libraries makes many objects and no garbage
    atexit.register(gc.freeze)  # the system frees all memory anyway


def reuse_memory() -> None:
    """Has glibc keep freed memory, in one pool for all threads. Fresh pages can be a third of a large fit's time."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        for setting, value in {_M_ARENA_MAX: 1, _M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: -1}.items():
            ctypes.CDLL(None).mallopt(setting, value)
