import contextlib
import errno
import fcntl
import multiprocessing
import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sureloop.build import cache
from sureloop.errors import CompileError

FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    folder = tmp_path / "not yet" / "cache"
    monkeypatch.setenv("SURELOOP_CACHE", str(folder))
    return folder


def writing(text):
    def build(folder):
        (folder / "inner").mkdir()
        for name in ("result", "inner/more"):
            (folder / name).write_text(text)

    return build


def read(entry):
    text = (entry / "result").read_text()
    assert (entry / "inner/more").read_text() == text
    return text


def never(_folder):
    pytest.fail("the entry was built again")


def unfinished(root):
    return list((root / "staging").iterdir())


def exit_codes(*targets):
    processes = [FORK.Process(target=target) for target in targets]
    for process in processes:
        process.start()
    for process in processes:
        process.join(30)
        process.kill()
    return [process.exitcode for process in processes]


def test_a_hit_builds_and_writes_nothing(root):
    entry = cache.fetch("key", writing("one"))
    for path in (root, *root.rglob("*")):
        os.utime(path, (0, 0))
    assert cache.fetch("key", never) == entry
    assert {path.stat().st_mtime for path in (root, *root.rglob("*"))} == {0}
    assert (read(entry), unfinished(root)) == ("one", [])


def test_any_text_is_a_key_and_the_folder_is_private(root):
    keys = ["", "a", "A", "../a", "a\0", "\udc80", "x" * 10_000]
    entries = [cache.fetch(key, writing(ascii(key))) for key in keys]
    assert [read(entry) for entry in entries] == [ascii(key) for key in keys]
    assert {entry.parent for entry in entries} == {root}
    assert root.stat().st_mode & 0o077 == 0


DAMAGE = {
    "truncated": lambda entry: (entry / "result").write_text(""),
    "same length": lambda entry: (entry / "inner/more").write_text("odd"),
    "file lost": lambda entry: (entry / "result").unlink(),
    "file renamed": lambda entry: (entry / "result").rename(entry / "results"),
    "checksum lost": lambda entry: (entry / ".checksum").unlink(),
    "not a folder": lambda entry: (shutil.rmtree(entry), entry.write_text("old")),
    "cache deleted": lambda entry: shutil.rmtree(entry.parent),
    "another key's": lambda entry: shutil.copytree(
        cache.fetch("other", writing("old")), entry, dirs_exist_ok=True
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again(root, damage):
    DAMAGE[damage](cache.fetch("key", writing("old")))
    assert read(cache.fetch("key", writing("new"))) == "new"
    assert (read(cache.fetch("key", never)), unfinished(root)) == ("new", [])


def test_processes_that_want_one_entry_build_it_once(root):
    barrier, builders = FORK.Barrier(6, timeout=30), FORK.SimpleQueue()

    def build(folder):
        builders.put(os.getpid())
        time.sleep(0.2)
        writing("one")(folder)

    assert exit_codes(*[lambda: (barrier.wait(), cache.fetch("key", build))] * 6) == [0] * 6
    assert builders.get() and builders.empty()
    assert list(root.glob("*.lock")) == []


def test_past_its_limit_the_entries_that_were_read_longest_ago_go(root, monkeypatch):
    monkeypatch.setenv("SURELOOP_CACHE_MB", "2")
    large = writing("x" * 300_000)
    for key, read_at in ("a", 3000), ("b", 1000), ("c", 2000):
        os.utime(cache.fetch(key, large) / ".checksum", (read_at, 0))
    (root / "mine").write_text("x" * 5_000_000)
    cache.fetch("d", large)
    assert [key for key in "abcd" if cache.lookup(key)] == ["a", "d"]
    assert (root / "mine").exists()
    monkeypatch.setenv("SURELOOP_CACHE_MB", "0")
    assert read(cache.fetch("e", writing("new"))) == "new"
    monkeypatch.setenv("SURELOOP_CACHE_MB", "2GB")
    with pytest.raises(CompileError, match="SURELOOP_CACHE_MB must be a whole number"):
        cache.fetch("f", large)


@pytest.fixture
def no_turns(monkeypatch):
    monkeypatch.setattr(cache, "taking_turns", lambda _: contextlib.nullcontext())


@pytest.mark.parametrize("damaged", [False, True])
def test_racing_processes_all_read_the_winners_entry(root, damaged, no_turns):
    if damaged:
        DAMAGE["truncated"](cache.fetch("key", writing("old")))
    barrier, seen = FORK.Barrier(6, timeout=30), FORK.SimpleQueue()

    def build(folder):
        writing(str(os.getpid()))(folder)
        barrier.wait()

    assert exit_codes(*[lambda: seen.put(read(cache.fetch("key", build)))] * 6) == [0] * 6
    assert {seen.get() for _ in range(6)} == {read(cache.fetch("key", never))}
    assert unfinished(root) == []


def test_racing_threads_all_read_the_winners_entry(no_turns):
    barrier = threading.Barrier(4, timeout=30)

    def fetch(text):
        return read(cache.fetch("key", lambda folder: (writing(text)(folder), barrier.wait())))

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(fetch, "abcd")) == {read(cache.fetch("key", never))}


def test_a_file_system_without_locks_still_keeps_the_first_entry(monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def lose_the_race(path, target):
        if path.name == "entry":
            monkeypatch.setattr(Path, "rename", rename)
            cache.fetch("key", writing("quick"))
        return rename(path, target)

    rename = Path.rename
    monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr(Path, "rename", lose_the_race)
    assert read(cache.fetch("key", writing("slow"))) == "quick"


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_while_building():
    cache.fetch("key", lambda folder: ((folder / "result").write_text("half"), die()))


def die_holding_the_lock():
    Path.rename = die
    cache.fetch("key", writing("half"))


@pytest.mark.parametrize("writer", [die_while_building, die_holding_the_lock])
def test_a_killed_writer_leaves_no_entry_and_is_swept_up_later(root, writer):
    assert exit_codes(writer) == [-signal.SIGKILL]
    assert read(cache.fetch("key", writing("whole"))) == "whole"
    [remains] = unfinished(root)
    os.utime(remains, (0, 0))
    cache.fetch("other", writing("other"))
    assert unfinished(root) == []


@pytest.mark.parametrize("error", [ValueError(), KeyboardInterrupt(), FileNotFoundError(2, "gone")])
def test_a_builds_own_error_passes_through_and_leaves_nothing(root, error):
    def build(folder):
        writing("half")(folder)
        raise error

    with pytest.raises(type(error)) as raised:
        cache.fetch("key", build)
    assert (raised.value, unfinished(root)) == (error, [])
    assert read(cache.fetch("key", writing("whole"))) == "whole"


def test_a_full_disk_is_explained():
    def build(_folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(cache.CacheError, match="No space left on device; set SURELOOP_CACHE"):
        cache.fetch("key", build)


@pytest.mark.parametrize("below", ["", "inner"])
def test_a_file_in_the_folders_place_is_explained(tmp_path, monkeypatch, below):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SURELOOP_CACHE", str(tmp_path / "file" / below))
    with pytest.raises(cache.CacheError, match="file.*: Not a directory; set SURELOOP_CACHE"):
        cache.fetch("key", never)


@pytest.mark.parametrize(
    ("chosen", "xdg", "expected"),
    [
        ("~/mine", "/xdg", "/user/mine"),
        ("relative", "", "/relative"),
        ("", "/xdg", "/xdg/sureloop"),
        ("", "relative", "/user/.cache/sureloop"),
    ],
)
def test_where_the_folder_is(monkeypatch, chosen, xdg, expected):
    for name, value in {"SURELOOP_CACHE": chosen, "XDG_CACHE_HOME": xdg, "HOME": "/user"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir("/")
    assert cache.cache_folder() == Path(expected)


def test_the_installations_digest_follows_its_sources_and_not_its_place(tmp_path, monkeypatch):
    digest = cache.installation_digest.__wrapped__
    original, moved = digest(), tmp_path / "moved"
    shutil.copytree(Path(cache.__file__).parent.parent, moved)
    monkeypatch.setattr(cache, "__file__", str(moved / "build/cache.py"))
    (moved / "notes.txt").write_text("not a source")
    seen = [digest()]
    for name in ("errors.py", "include/sureloop/abi.h"):
        text = (moved / name).read_text()
        (moved / name).unlink()
        (moved / name).write_text(text + "\n")
        seen.append(digest())
    assert seen[0] == original
    assert len(set(seen)) == 3
