"""Hand-written code that stands behind a kernel's signature."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sureloop.language.sizes import Extent

_OWN_HEADER = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"(.*)"', re.MULTILINE)


@dataclass(frozen=True)
class ForeignFile:
    name: str
    text: str

    @staticmethod
    def read(path: Path) -> "ForeignFile":
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8") from None
        if header := _OWN_HEADER.search(text):
            problem = f"{path} includes {header[1]}, whose changes the cache would not see"
            raise ValueError(f"{problem}; put all of the code in one file")
        return ForeignFile(path.name, text)


@dataclass(frozen=True)
class Foreign:
    """`blocks` and `threads` have three axes, and launch the CUDA function."""

    symbol: str
    cpp: ForeignFile | None
    cuda: ForeignFile | None
    blocks: tuple[Extent, ...]
    threads: tuple[Extent, ...]
    is_exact: bool
    is_routine: bool = field(default=False, repr=False)  # it is the runtime's own, and has no file
