import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tools.bootstrap import bazel, conda, debian_rules, downloads, users_module
from tools.bootstrap.process import SetupError
from tools.bootstrap.store import install_once

# Installs with a shell command, as set-up does with pip and apt.
INSTALLER = """
import sys
from tools.bootstrap.process import run
from tools.bootstrap.store import install_once
print(install_once("tool", "recipe", lambda folder: run("sh", "-c", sys.argv[1], cwd=folder)))
"""


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("SURELOOP_TOOLS", str(tmp_path / "a store"))
    return tmp_path / "a store"


def start_installer(script):
    command = [sys.executable, "-c", INSTALLER, script]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(installer):
    return Path(installer.communicate()[0].strip())


def test_concurrent_callers_install_once(store):
    installers = [start_installer("echo ran >> ../log; sleep 0.5") for _ in range(4)]
    assert len({finish(installer) for installer in installers}) == 1
    assert (store / "log").read_text() == "ran\n"


def test_nothing_of_a_killed_install_survives_even_if_its_child_does(store):
    killed = start_installer('touch ../started; sleep 1; touch "$PWD/stale" ../finished')
    while not (store / "started").exists():
        assert killed.poll() is None
        time.sleep(0.01)
    killed.kill()
    folder = finish(start_installer("touch fresh"))
    assert (store / "finished").exists()
    assert {path.name for path in folder.iterdir()} == {".complete", "fresh"}


def test_a_new_recipe_gets_a_new_folder():
    assert install_once("tool", "1", id) != install_once("tool", "2", id)


def test_a_missing_python_is_named(tmp_path):
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    command = ["tools/bootstrap/run_module", "tools.bootstrap.bazel"]
    result = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 2
    assert "needs Python 3.10" in result.stderr


def test_a_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(SetupError, match=r"needs a C\+\+20 compiler"):
        bazel.compiler_environment()
    monkeypatch.setenv("CXX", "no-such-compiler -O2")
    with pytest.raises(SetupError, match="no-such-compiler"):
        bazel.compiler_environment()


def test_clang_alone_is_enough(tmp_path, monkeypatch):
    for name in ("clang", "clang++"):
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    assert bazel.compiler_environment() == {"CC": "clang", "CXX": "clang++"}


def test_an_aged_installation_is_dated_ahead_again(tmp_path):
    year = 365 * 24 * 3600
    (tmp_path / "server.jar").touch()
    os.utime(tmp_path, (0, time.time() + 8 * year))
    bazel.keep_dated_ahead(tmp_path)
    assert (tmp_path / "server.jar").stat().st_mtime > time.time() + 9 * year


def test_debian_may_revise_a_module_but_not_change_its_version():
    module = debian_rules.RuleModule("bazel-rules-cc", "0.0.11")
    debian_rules.check_version(module, "1:0.0.11+ds-4")
    with pytest.raises(SetupError, match="has bazel-rules-cc 0.0.110"):
        debian_rules.check_version(module, "0.0.110-1")


def test_both_sources_of_modules_give_the_same_versions():
    text = Path("MODULE.bazel").read_text()
    declared = dict(re.findall(r'bazel_dep\(name = "(\w+)", version = "(.+?)"', text))
    assert len(declared) == text.count("bazel_dep(")
    assert declared == {name: debian_rules.MODULES[name].version for name in declared}


def test_bazelisk_and_bazelw_run_the_same_bazel():
    version = Path(".bazelversion").read_text().strip()
    assert f"/bazel-{version}-" in Path("tools/locks/bazel.linux-64.jsonl").read_text()


def module(folder, text, name="MODULE.bazel"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder


OWN = 'bazel_dep(name = "sureloop")\ngit_override(module_name = "sureloop", remote = REMOTE)\n'
DEBIANS = {"rules_cc": "0.0.11"}


@pytest.mark.parametrize(
    "text, unmet",
    [
        ('bazel_dep(name = "rules_cc", version = "0.0.11")', []),
        ('\ufeff# é\r\nbazel_dep(\r\n\tname = "rules_cc",\r\n)\r\n', []),
        ('# bazel_dep(name = "eigen", version = "3.4.0")', []),
        ('bazel_dep(name = "rules_cc", version = "0.1.1")', ["rules_cc 0.1.1"]),
        ('bazel_dep(name = "eigen", version = "3.4.0")', ["eigen 3.4.0"]),
        (
            'single_version_override(module_name = "rules_cc", version = "0.0.9")',
            ["a single_version_override of rules_cc"],
        ),
        (
            'bazel_dep(name = "arm")\ngit_override(module_name = "arm", commit = "0")',
            ["the dependencies of arm"],
        ),
        ('bazel_dep(name = "arm")\nlocal_path_override(module_name="arm", path="arm")', ["fmt 11"]),
        ('include("//more:deps.MODULE.bazel")', ["zlib 1.3"]),
        ('bazel_dep(name = "rules_cc", version = V)', ["modules that only Bazel can work out"]),
    ],
)
def test_what_a_module_asks_for_is_read(tmp_path, text, unmet):
    module(tmp_path, 'bazel_dep(name = "zlib", version = "1.3")', "more/deps.MODULE.bazel")
    tests = 'bazel_dep(name = "googletest", dev_dependency = True)'
    module(tmp_path / "arm", f'bazel_dep(name = "fmt", version = "11")\n{tests}')
    assert users_module.unmet_requests(module(tmp_path, f"{text}\n{OWN}"), DEBIANS) == unmet


def test_another_version_of_a_module_is_not_replaced(tmp_path, monkeypatch, capsys):
    module(tmp_path, 'bazel_dep(name = "rules_cc", version = "0.2.14")')
    monkeypatch.setattr(bazel.debian, "is_debian", lambda: True)
    assert bazel.module_options(tmp_path) == []
    assert re.search("needs rules_cc 0.2.14.*--registry=URL", capsys.readouterr().err)
    monkeypatch.setenv("SURELOOP_RULES", "debian")
    with pytest.raises(SetupError, match="Set SURELOOP_RULES=registry"):
        bazel.module_options(tmp_path)


def test_another_version_of_bazel_is_not_replaced(tmp_path):
    for same in (Path(".bazelversion").read_text(), "7.x\r\n", ""):
        bazel.require_pinned_version(module(tmp_path, same, ".bazelversion"))
    with pytest.raises(SetupError, match="asks for Bazel 8.4.2.*your own bazel"):
        bazel.require_pinned_version(module(tmp_path, "8.4.2\n", ".bazelversion"))


def test_bazel_is_given_each_url_but_none_with_credentials():
    lock = '{"path": "noarch/a-1-0.conda", "sha256": "1"}\n{"path": "z3_s-5.whl", "sha256": "2"}'
    assert downloads.listing(lock, "https://mirror.test/all/") == [
        {"name": "a-1-0.conda", "sha256": "1", "url": "https://mirror.test/all/noarch/a-1-0.conda"},
        {"name": "z3_s-5.whl", "sha256": "2", "page": "https://mirror.test/all/z3-s/"},
    ]
    for private in ("https://me:secret@mirror.test/", "https://mirror.test/t/secret/all", ""):
        assert downloads.listing(lock, private) == []


def test_a_wheel_is_found_on_an_index_page():
    page = '<html><a href="x/ba-1+c.whl"></a><a href="../../f/a-1%2Bc.whl#sha256=0">a</a></html>'
    at = "https://mirror.test/simple/a/"
    assert downloads.link_to("a-1+c.whl", page, at) == "https://mirror.test/f/a-1%2Bc.whl"
    assert downloads.link_to("a-2.whl", page, at) == ""


@pytest.mark.parametrize("subdir", conda.SUBDIRS.values())
def test_each_host_has_a_file_of_each_locked_wheel(subdir):
    lock = Path("tools/locks/wheels.txt").read_text()
    files = list(map(json.loads, conda.lock_path("wheels", subdir).read_text().splitlines()))
    assert len(files) == lock.count("==") and all(file["sha256"] in lock for file in files)
