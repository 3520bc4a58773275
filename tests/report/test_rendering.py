"""The tables and the page in the programs that open them, with a caption full of markup."""

import html
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from support.results import Results

WORD = r"""=1+$\x^{$|*éłñ犬ж*_[a](b)--&%#~`</script><img src=x>"{{7*7}}"""

pytestmark = [pytest.mark.xdist_group("report"), pytest.mark.filterwarnings("ignore:Glyph")]


def needs(*programs):
    found = all(map(shutil.which, programs))
    return pytest.mark.skipif(not found, reason=f"needs {' and '.join(programs)}")


def run(*command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return Results(tmp_path_factory.mktemp("markup"), seeds=2, word=WORD).build()


def test_a_spreadsheet_gets_no_formula(results):
    assert results.rows("gate_words")[0]["word"] == f"'{WORD}"


def test_markdown_shows_the_word_as_it_is(results):
    page = MarkdownIt().enable("table").render(results.text("tables/gate_words.md"))
    assert html.unescape(re.findall(r"<td>([^<]*)</td>", page)[1]) == WORD


@needs("pdflatex", "pdftotext")
def test_latex_compiles(results):
    folder = results.reports / "tables"
    log = run("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex", folder=folder)
    assert "Overfull" not in log and "too large" not in log
    text = run("pdftotext", "-layout", "all.pdf", "-", folder=folder)
    assert len(re.findall(r"Table \d+: (?:Ren|Huang|The|Every|Paired)", text)) == 12
    assert "Table 11: continued" in text and "Table 12: Every" in text and "U+00D7" not in text
    assert "</script><img src=x>" in text and "(U+72AC)" in text and r"=1+$\x" in text


def test_the_page_loads_nothing_and_starts_with_the_claims(results):
    page = results.text("index.html")
    assert {link[:1] for link in re.findall(r'href="([^"]*)', page)} == {"#"}
    assert {link[:5] for link in re.findall(r'src="([^"]*)', page)} == {"data:"}
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["claims", "tables", "training", "figures", "photos"]
    assert "leaves out the variation between seeds" in page and "<img src=x>" not in page


@needs("chromium")
@pytest.mark.parametrize(("order", "photo"), [("-1", 7), ("1", 3)])
@pytest.mark.slow
def test_the_browser_sorts_by_the_difference(results, tmp_path, order, photo):
    choose = f'<script>order.value = "{order}"; order.dispatchEvent(new Event("change"))</script>'
    (tmp_path / "page.html").write_text(results.text("index.html") + choose, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    page = run("chromium", *flags, "--dump-dom", (tmp_path / "page.html").as_uri())
    cards = re.findall(
        r'"change">([^<]+)</b> <span class="id">([^<]*)<.*?B: ([^<]*) \(', page, re.S
    )
    assert len(cards) == 24
    assert tuple(map(html.unescape, cards[0])) == (
        "+0.10",
        f"{WORD}{photo}",
        f"ren_full sees {WORD}",
    )
