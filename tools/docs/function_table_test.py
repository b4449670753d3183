from tools.docs.function_table import PAGE, table


def test_the_page_is_what_the_tables_give():
    assert PAGE.read_text("utf-8") == table(), "run python -m tools.docs.function_table"
