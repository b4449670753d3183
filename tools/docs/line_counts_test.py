import pytest

from tools.docs.line_counts import PAGE, ROW, line_counts


def test_the_page_has_each_package_at_about_its_size():
    shown = {row[2]: int(row[4].replace(",", "")) for row in ROW.finditer(PAGE.read_text("utf-8"))}
    assert shown == pytest.approx(line_counts(), 0.1, 100), "run python -m tools.docs.line_counts"
