from tools.docs.rule_reference import PAGE, reference


def test_the_page_is_what_the_docstrings_give():
    assert PAGE.read_text("utf-8") == reference(), "run python -m tools.docs.rule_reference"
