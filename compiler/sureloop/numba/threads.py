"""The number of threads. A kernel that asks for it reads it as it does any global."""

from types import SimpleNamespace

from sureloop._native import _set_thread_count, thread_count

config = SimpleNamespace(
    NUMBA_NUM_THREADS=thread_count(), NUMBA_DEFAULT_NUM_THREADS=thread_count(), DISABLE_JIT=0
)
_count = thread_count()


def get_num_threads() -> int:
    return _count


def set_num_threads(n: int) -> None:
    """For the whole process, where Numba's is for the calling thread."""
    global _count
    if not 1 <= n <= config.NUMBA_NUM_THREADS:
        raise ValueError(f"The number of threads must be between 1 and {config.NUMBA_NUM_THREADS}")
    _set_thread_count(_count := int(n))
