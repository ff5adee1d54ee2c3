import pytest

from contrasort.algorithms.privacy import is_publishable


@pytest.mark.parametrize(
    "text",
    [
        "write to ann@example.org",
        "ａｎｎ＠ｅｘａｍｐｌｅ",
        "ask @ann",
        "see https://example",
        "www.example",
        "example.comで注文",
        "example.ly/x1",
        "order 12345",
        "call (555) 01-23",
    ],
)
def test_addresses_and_long_numbers_are_private(text):
    assert not is_publishable(text)


@pytest.mark.parametrize(
    "text", ["taxes of 2024", "form 1099-C", "Node.js", "ASP.NET MVC", "U.S. visas", "3 @ $5"]
)
def test_years_and_names_of_products_are_not(text):
    assert is_publishable(text)
