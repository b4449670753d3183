"""Shows the pool to threadpoolctl, through which scikit-learn and joblib limit threads."""

from contextlib import suppress

from sureloop._native import _set_thread_count, thread_count

_MOST_THREADS = 1024


def register() -> None:
    with suppress(ImportError):  # `register` came with its version 3.2.
        from threadpoolctl import LibController, register

        class Pool(LibController):  # type: ignore[misc]
            user_api = internal_api = "sureloop"
            filename_prefixes = ("_native", "lib_native")
            check_symbols = ("sureloop_has_pool",)

            def get_num_threads(self) -> int:
                return thread_count()

            def set_num_threads(self, count: int) -> None:
                # Leaving `threadpool_limits` restores the count, which may then follow the mask.
                _set_thread_count(0)
                if count != thread_count():
                    _set_thread_count(min(max(count, 0), _MOST_THREADS))

            def get_version(self) -> None:
                return None

        register(Pool)
