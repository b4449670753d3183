"""Times the language server's check of a file, after an edit to each of its kernels in turn.

python -m tools.bench.editing
"""

import re
import statistics
import sys
import time
from pathlib import Path

from sureloop.cli.servers.checking import check_file
from sureloop.cli.servers.children import Children

_FILE = Path(__file__).parents[2] / "examples" / "workloads.py"


def main() -> int:
    children, text, times = Children(60), _FILE.read_text(), {}
    reports = children.run(check_file, _FILE, text, {})
    for head in reversed(list(re.finditer(r"^@sl.kernel.*\ndef (\w+)\((.|\n)*?:\n", text, re.M))):
        text = f"{text[: head.end()]}    # edited\n{text[head.end() :]}"
        start = time.perf_counter()
        reports = children.run(check_file, _FILE, text, reports)
        times[head[1]] = time.perf_counter() - start
        assert head[1] in [report.name for report in reports.values() if not report.is_reused]
    slowest = max(times, key=times.__getitem__)
    print(
        f"{statistics.median(times.values()):.2f} s in the median, and {times[slowest]:.2f} s",
        end="",
    )
    print(f" for the slowest, `{slowest}`.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
