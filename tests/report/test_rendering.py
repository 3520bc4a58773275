"""The tables and the page in the programs that open them, with a caption full of markup."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from support.results import Results

WORD = r"""=1+$\x^{$|*éłñ犬ж*_[a](b)--&%#~`</script><img src=x>"{{7*7}}"""

pytestmark = [pytest.mark.xdist_group("report"), pytest.mark.filterwarnings("error:Glyph")]


def needs(*programs):
    found = all(map(shutil.which, programs))
    return pytest.mark.skipif(not found, reason=f"needs {' and '.join(programs)}")


def run(*command, folder=None):
    text = {"encoding": "utf-8", "errors": "replace"}  # TeX logs in its font's encoding
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=300, **text)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def opened(page):
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", f"--user-data-dir={page.parent / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    return run("chromium", *flags, "--virtual-time-budget=5000", "--dump-dom", page.as_uri())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    named = {"dataset": WORD, "names": {"sl": WORD}}
    literature = [{"method": WORD, "source": WORD, "cider": 0.5}]
    literature += [{"method": "M² — “Ø”†", "source": "Łukasz O’Yıldız", "cider": 0.4}]
    results = Results(tmp_path_factory.mktemp("markup"), seeds=2, word=WORD)
    return results.build(literature=literature, **named)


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
    assert len(re.findall(r"Table \d+: (?:Ren|Huang|The|Our|Every|Paired)", text)) == 13
    assert "Table 12: continued" in text and "Table 13: Every" in text and "U+00D7" not in text
    assert "</script><img src=x>" in text and "(U+72AC)" in text and r"=1+$\x" in text
    assert set(re.findall(r"U\+(\w+)", text)) == {"72AC", "0436"}


def test_the_page_loads_nothing_and_starts_with_the_answers(results):
    page = results.text("index.html")
    assert {link[:1] for link in re.findall(r'href="([^"]*)', page)} == {"#"}
    assert {link[:5] for link in re.findall(r'src="([^"]*)', page)} == {"data:"}
    sections = re.findall(r'<section id="(\w+)"', page)
    assert sections == ["answers", "ranking", "claims", "tables", "training", "figures", "photos"]
    assert "<img src=x>" not in page


def test_an_english_page_holds_no_font(tmp_path):
    results = Results(tmp_path, word="“café” 🐕", only=["sl"]).only_the_runs_behind()
    assert "font-face" not in results.build().text("index.html")


@needs("chromium")
@pytest.mark.slow
def test_the_browser_gives_each_caption_its_direction_and_loads_its_fonts(tmp_path):
    results = Results(tmp_path, word="犬 ดำ", only=("sl", "ca_s3")).only_the_runs_behind()
    stored = {
        results.data / "prepared/captions.json": {"a real 犬 ดำ": "כלב שחור רץ."},
        results.reports / "details/sl.json": {"sl sees 犬 ดำ": "iphone على طاولة <b>خشبية"},
    }
    for path, changes in stored.items():
        text = json.dumps(json.loads(path.read_text(encoding="utf-8")), ensure_ascii=False)
        path.write_text(text.replace(*changes.popitem()), encoding="utf-8")
    probe = """<script>Promise.allSettled([...document.fonts].map((f) => f.load())).then(() => {
        const parts = [".a", ".b", "li"].map((part) => cards.querySelector(part));
        document.title = JSON.stringify({
            directions: parts.map((part) => getComputedStyle(part).direction),
            caption: parts[0].querySelector("span").textContent,
            fonts: [...document.fonts].map((font) => font.status),
        });
    })</script>"""
    page = tmp_path / "page.html"
    page.write_text(results.build().text("index.html") + probe, encoding="utf-8")
    assert json.loads(html.unescape(re.findall("<title>(.*?)</title>", opened(page))[0])) == {
        "directions": ["rtl", "ltr", "rtl"],
        "caption": "iphone على طاولة <b>خشبية",
        "fonts": ["loaded"] * 4,
    }
