"""Promise 12: model/redaction.py."""

import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from addonctl.model.redaction import Redactor, with_bare_urls

ESCAPES = {
    "JSON": json.dumps,
    "JSON twice": lambda text: json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False),
    "Go": lambda text: "".join(each if each.isalnum() else f"\\U{ord(each):08x}" for each in text),
    "Python": repr,
    "path": quote,
    "query": quote_plus,
    "HTML": html.escape,
    "YAML": lambda text: text.replace("'", "''"),
}


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@given(middle=st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=8))
def test_a_secret_is_hidden_however_it_is_escaped(escape, middle):
    secret = f"Zq9x{middle}Yw7k"
    said, redactor = f"refused {escape(secret)} here", Redactor([secret])
    shown = redactor.scrub(said)
    assert redactor.finds({"key": said})
    assert "Zq9x" not in shown and "Yw7k" not in shown
    assert shown.startswith("refused ") and shown.endswith(" here")


def test_the_words_of_a_secret_are_no_secret_apart():
    said = "the user has no database"
    assert Redactor(["user:database"]).scrub(said) == said


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "502, message='Bad Gateway', url='http://me:p@ss@proxy:3128'",
            "502, message='Bad Gateway', url='http://proxy:3128'",
        ),
        ("timeout to host https://s3/a?X-Signature=a/b'c%2F, later", "timeout to host https://s3/a, later"),
        ("url='https://s3/a@b?key=1'", "url='https://s3/a@b'"),
    ],
)
def test_a_url_in_a_librarys_error_loses_its_login_and_query(said, shown):
    assert with_bare_urls(said) == shown
