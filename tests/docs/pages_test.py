"""Runs the examples of the README and of docs/, and follows their links."""

import re
import shlex
from pathlib import Path

import pytest

import sureloop as sl
from sureloop.cli.main import main
from tests.support import module_from

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    """The line, language and text of each."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)
    return [(text.count("\n", 0, block.start()) + 1, *block.groups()) for block in found]


def examples():
    for page in PAGES:
        found = blocks(page)
        for (line, language, text), after in zip(found, [*found, None][1:], strict=True):
            if language == "python":
                shown = after[2] if after and after[1] == "text" else ""
                yield pytest.param(text, shown, id=f"{page.name}:{line}")


def refusals(source):
    kernels = [v for v in vars(module_from(source)).values() if isinstance(v, sl.Kernel)]
    return [diagnostic for kernel in kernels for diagnostic in kernel.check().diagnostics()]


def unnamed(text):
    return re.sub(r"^\S+\.py:", "", text, flags=re.M).strip()


@pytest.mark.parametrize(("source", "shown"), list(examples()))
def test_a_python_block_runs_and_is_refused_only_as_shown(source, shown):
    printed = "\n".join(map(str, refusals(source)))
    assert unnamed(printed) == (unnamed(shown) if "error[" in shown else "")


def test_each_error_is_followed_by_its_own_fix():
    found = blocks(ROOT / "docs/reference/errors.md")
    for (*_, failing), (*_, shown), (line, _, fixed) in zip(*[iter(found)] * 3, strict=True):
        assert "error[" in shown
        assert re.findall(r"def \w+", failing)[-1] == re.findall(r"def \w+", fixed)[-1], line


def test_the_costs_are_as_shown(tmp_path, monkeypatch, capsys):
    (_, _, source), (_, _, session) = blocks(ROOT / "docs/guides/costs.md")
    monkeypatch.chdir(tmp_path)
    Path("kernels.py").write_text(source)
    command, _, shown = session.partition("\n...\n")
    assert main(shlex.split(command)[2:]) == 0
    assert capsys.readouterr().out.rpartition("\n\n")[2] == shown


@pytest.mark.parametrize(
    "page", ["reference/command-line.md", "guides/equivalence.md", "tutorial.md"]
)
def test_the_commands_print_what_is_shown(tmp_path, monkeypatch, capsys, page):
    found = blocks(ROOT / "docs" / page)
    monkeypatch.chdir(tmp_path)
    Path("kernels.py").write_text(found[0][2])
    for *_, text in found:
        if named := re.match(r"# (\S+\.py)\n", text):
            Path(named[1]).parent.mkdir(exist_ok=True)
            Path(named[1]).write_text(text)
    session = "".join(text for _, language, text in found if language == "console")
    steps = re.findall(r"^\$ sureloop (.*)\n((?:(?!\$ ).*\n)*)", session, re.M)
    assert steps
    for command, shown in steps:
        status = int(shown.startswith("different"))
        assert (main(shlex.split(command)), *capsys.readouterr()) == (status, shown, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_pages_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.md)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).is_file()] == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    names = [page.relative_to(ROOT / "docs") for page in PAGES if page.name != "README.md"]
    assert [name for name in names if f"({name})" not in index] == []
