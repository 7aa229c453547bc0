import pytest

from daemon.api.compat.html import LONGEST_HTML, html_to_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<style>p{}</style><p>One &amp;\n two</p><p>Three<br>four", "One & two\n\nThree\nfour"),
        ('<a href="https://example.org/a">Open</a>', "[Open](https://example.org/a)"),
        ('<a href="javascript:a">Open</a>', "Open"),
        ("<table><tr><td>a</td><td>1</td></tr><tr><td>b</td><td>2</td></tr>", "a 1\nb 2"),
        ("AT&T", "AT&T"),
        ("<pre>a\n  b</pre><![odd[ x ]]>", "a\n  b"),
        ('<?xml version="1.0" encoding="koi8-r"\n><meta charset="koi8-r"><p>é', "é"),
        ("<html><body><p>a</p></body></html>FATAL", "a\n\nFATAL"),
        ("", ""),
        ("<!-- only a comment -->", ""),
    ],
)
def test_html_becomes_readable_text(html, text):
    assert html_to_text(html) == text


@pytest.mark.parametrize("line", ["<font>line<br>", "<div>line", "<table><tr><td>line"])
def test_thousands_of_unclosed_tags_lose_no_text(line):
    assert html_to_text(line * 3000 + " END").split() == ["line"] * 3000 + ["END"]


def test_one_wide_cell_pads_no_other_row():
    html = f"<table><tr><td>{'x' * 5000}<td>y" + "<tr><td>a<td>b" * 1000
    assert len(html_to_text(html)) < len(html)


@pytest.mark.parametrize("middle", ["<style>{}</style>", '<img src="data:{}">', "<p>{}</p>"])
def test_too_long_html_keeps_its_start_and_end(middle):
    text = html_to_text(f"<p>START</p>{middle.format('x' * 2 * LONGEST_HTML)}<p>END</p>")
    assert (text[:5], text.count("[…]"), text[-3:]) == ("START", 1, "END")
