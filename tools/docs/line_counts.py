"""Writes each package's count of lines into the design page: python -m tools.docs.line_counts"""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
PAGE = ROOT / "docs/internals/design.md"
ROW = re.compile(r"^(\| `(\w+)` \|.*\| (Yes|No)[^|]*\|) ([\d,]+) \|$", re.MULTILINE)
GPU_PARTS = {"`lower/gpu` has ": ["lower/gpu"], "\nhave ": ["check/gpu", "check/refinement"]}


def lines_in(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))


def line_counts() -> dict[str, int]:
    packages = (path.parent for path in ROOT.glob("compiler/sureloop/*/__init__.py"))
    return {package.name: lines_in(package) for package in packages}


def with_counts(page: str) -> str:
    counts = line_counts()
    trusted = sum(counts[row[2]] for row in ROW.finditer(page) if row[3] == "Yes")
    page = ROW.sub(lambda row: f"{row[1]} {round(counts[row[2]], -2):,} |", page)
    for words, folders in GPU_PARTS.items():
        count = sum(lines_in(ROOT / "compiler/sureloop" / folder) for folder in folders)
        page = re.sub(rf"(?<={words})\d(\d|,\d)*", f"{round(count, -2):,}", page)
    return re.sub(r"\d+%(?= of these lines)", f"{trusted / sum(counts.values()):.0%}", page)


if __name__ == "__main__":
    PAGE.write_text(with_counts(PAGE.read_text("utf-8")), "utf-8")
