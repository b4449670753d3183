"""A process in a container or a worker: its share of threads, no home, and no compiler."""

import os
import pty
import sys
import time
from pathlib import Path

import pytest

from sureloop.build import progress
from sureloop.cli.main import main
from tests.support.scripts import printed

WAVES = """
from sureloop._native import thread_count

@sl.kernel
def waves(x):
    return np.sin(x)

def workers():
    waves(np.ones(2_000_000))
    tasks = [f"/proc/self/task/{task}" for task in os.listdir("/proc/self/task")]
    return [int(os.path.basename(t)) for t in tasks if open(f"{t}/comm").read() == "sureloop\\n"]
"""
UNLIMITED = dict.fromkeys(("SURELOOP_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
NO_CACHE = {"SURELOOP_CACHE": None, "XDG_CACHE_HOME": None}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cores():
    if (count := int(printed(WAVES + "print(thread_count())", **UNLIMITED))) < 2:
        pytest.skip("one processor has no pool to limit")
    return count


@pytest.mark.parametrize(
    ("variables", "threads"),
    [
        ({"OMP_NUM_THREADS": "1,4"}, 1),
        ({"NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "2"}, 1),
        ({"SURELOOP_THREADS": "3", "OMP_NUM_THREADS": "1"}, 3),
        ({"OMP_NUM_THREADS": "many", "NUMBA_NUM_THREADS": "999"}, None),
    ],
)
def test_the_pool_keeps_to_other_libraries_variables(cores, variables, threads):
    assert int(printed(WAVES + "print(thread_count())", **UNLIMITED | variables)) == (
        threads or cores
    )


def test_threadpoolctl_limits_the_pool_and_restores_it(cores):
    script = """
import threadpoolctl
with threadpoolctl.threadpool_limits(1):
    print(workers())
print([p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "sureloop"])
"""
    assert printed(WAVES + script, **UNLIMITED) == f"[]\n[{cores}]"


@pytest.mark.parametrize("caller", ["pinned()", "ThreadPoolExecutor().submit(pinned).result()"])
def test_a_first_call_from_a_pinned_thread_leaves_the_process_its_workers(cores, caller):
    script = f"""
from concurrent.futures import ThreadPoolExecutor
whole = os.sched_getaffinity(0)
def pinned():
    os.sched_setaffinity(0, [min(whole)])
    workers()
{caller}
os.sched_setaffinity(0, whole)
while not workers():  # A worker names itself, and then widens its mask.
    assert thread_count() > 1
while any(os.sched_getaffinity(worker) != whole for worker in workers()):
    pass
print(thread_count())
"""
    assert int(printed(WAVES + script, **UNLIMITED)) == cores


CALL = WAVES + "print(waves(np.zeros(1)), 'islpy' in sys.modules)"


def test_with_no_home_the_cache_is_private_and_still_shared():
    Path("file").touch()
    Path("tmp").mkdir()
    places = {"HOME": os.path.abspath("file/home"), "TMPDIR": os.path.abspath("tmp"), **NO_CACHE}
    assert [printed(CALL, **places) for _ in range(2)] == ["[0.] True", "[0.] False"]
    (own,) = Path("tmp").iterdir()
    assert own.stat().st_mode & 0o77 == 0

    own.chmod(0o777)  # Anyone could now have put code there.
    assert printed(CALL, **places) == "[0.] True"
    assert list(Path("tmp").iterdir()) == [own]


def test_a_warm_cache_needs_no_compiler_and_a_cold_one_says_so():
    bare = {"CXX": None, "PATH": os.path.abspath("nothing"), "SURELOOP_CACHE": "cache"}
    with pytest.raises(AssertionError, match=r"cannot find the C\+\+ compiler"):
        printed("sys.modules['ziglang'] = None\n" + CALL, **bare)
    printed("\n" + CALL, SURELOOP_CACHE="cache")  # A kernel's line is part of its key.
    assert printed("sys.modules['ziglang'] = None\n" + CALL, **bare) == "[0.] False"


def test_the_command_shows_the_cache_and_clears_only_its_entries(monkeypatch, capsys):
    monkeypatch.setenv("SURELOOP_CACHE", "cache")
    printed(CALL)
    for own in ("notes", "a" * 40):
        Path("cache", own).mkdir()
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    before, after = capsys.readouterr().out.splitlines()
    assert before.startswith(f"{Path('cache').absolute()}: 2 entries, ")
    assert after.endswith(": 0 entries, 0.0 MB of 2048 MB")
    assert Path("cache/notes").is_dir() and Path("cache", "a" * 40).is_dir()


def test_a_slow_step_is_shown_on_a_terminal_and_then_erased(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.01)
    with progress.doing("unseen"):
        time.sleep(0.05)
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        with progress.doing("outer"), progress.doing("inner"):
            shown = b""
            while b"inner" not in shown:
                shown += os.read(screen, 999)
        print("end", file=stream, flush=True)
        while b"end" not in shown:
            shown += os.read(screen, 999)
    assert shown.startswith(b"\r\x1b[Ksureloop, ") and b"inner\r\x1b[K" in shown
    assert shown.rstrip().endswith(b"\r\x1b[Kend")
