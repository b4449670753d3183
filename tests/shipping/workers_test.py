"""joblib's and dask's workers, and a machine whose only compiler is the extra's."""

import os
from pathlib import Path

import pytest

from tests.support.scripts import printed

KERNELS = """
from threadpoolctl import threadpool_info

def helper(x):
    return np.sin(x)

@sl.kernel
def total(x):
    return helper(x).sum()

def job(k):
    (pool,) = (each for each in threadpool_info() if each["user_api"] == "sureloop")
    return round(total(np.full(10**6, k * np.pi / 2))), pool["num_threads"]

if __name__ == "__main__":
"""
RUNNERS = {
    "joblib": """
    import joblib
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        print(joblib.Parallel(2)(joblib.delayed(job)(k) for k in range(4)))
""",
    "dask": """
    from dask.distributed import Client
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **options) as client:
        print(client.gather(client.map(job, range(4))))
""",
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_workers_run_a_scripts_kernel_on_their_share_of_threads_with_one_compile(runner):
    Path("c++").write_text('#!/bin/sh\necho >> "$BUILDS"\nexec c++ "$@"\n')
    Path("c++").chmod(0o755)
    places = {"CXX": f"'{Path('c++').absolute()}'", "BUILDS": str(Path("builds").absolute())}
    places |= {"SURELOOP_CACHE": str(Path("cache").absolute()), "SURELOOP_THREADS": None}
    assert printed(KERNELS + RUNNERS[runner], **places) == str(
        [(k * 10**6, 1) for k in (0, 1, 0, -1)]
    )
    assert Path("builds").read_text() == "\n"


def test_the_extra_compiles_where_there_is_no_other_compiler_and_no_home():
    script = """
        @sl.kernel
        def mixed(x, big):
            seen = {k % 3: [k] for k in range(len(x))}
            return np.sort(np.sin(x) % 0.3) @ x + np.fmod(x[1], 1e-300), big / 3, len(seen)

        arguments = np.arange(99.0), 2**62 + 1
        found, wanted = mixed(*arguments), mixed.__wrapped__(*arguments)
        print(np.isclose(found[0], wanted[0]), found[1:] == wanted[1:])
    """
    bare = {"CXX": None, "PATH": "/nothing", "HOME": os.devnull, "SURELOOP_CACHE": "cache"}
    assert printed(script, **bare) == "True True"
