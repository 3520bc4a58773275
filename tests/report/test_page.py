"""The page of a study with three seeds and 1,000 photos, in Chromium."""

import shutil

import numpy as np
import pytest

from support.results import Results

WORD = "</script><img src=x>"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 740}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("page"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium"),
]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """ren_full gains on 30 photos against sl, loses on 10, and ties on the rest."""
    only = ("sl", "ren_full", "ca_s1", "ca_s2", "ca_s3", "best")
    results = Results(tmp_path_factory.mktemp("page"), 3, WORD, 1000, only).only_the_runs_behind()
    changes = np.concatenate([np.linspace(0.1, 3, 30), np.linspace(-0.1, -0.2, 10), [0.001] * 960])
    levels = {"sl": 0.3, "ren_full": 0.3 + changes, "ca_s1": 0.4, "ca_s2": 0.6, "ca_s3": 0.6}
    for name, level in (levels | {"best": 0.9}).items():
        with results.details(name) as details:
            for seed in details["seeds"]:
                scores = np.linspace(0, 0.2, 1000) + level
                seed["counts"]["cider"] = [[score, 1] for score in scores]
    return (results.build().reports / "index.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    """Offline. It may ask for nothing but itself, and its script may not fail."""
    with browser.new_context(offline=True, viewport=LAPTOP) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        yield page
    assert not faults


def choose(page, **choices):
    for key, value in choices.items():
        page.select_option(f"#{key}", value)


def shown(page):
    """The choices, and the variants whose captions the first card has."""
    choices = [page.input_value(f"#{key}") for key in ("a", "b", "show")]
    captions = page.locator("article").first.locator("span").all_text_contents()
    return choices, [caption.removesuffix(f" sees {WORD}") for caption in captions]


def is_on_screen(page, element):
    box, screen = element.bounding_box(), page.viewport_size
    return all(
        0 <= box[at] <= screen[size] - box[size] for at, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("screen", [LAPTOP, PHONE])
def test_the_first_screen_says_which_is_best_by_how_much_and_which_claims_held(page, screen):
    page.set_viewport_size(screen)
    answers = page.locator(".answer")
    best, lead, _ = answers.all_inner_texts()
    assert (best, lead) == (
        "Transformer + consensus: CIDEr 1.000",
        "+0.300 over Cascaded agents, S2",
    )
    assert "clearly ahead" in page.inner_text("#lead")
    held = page.locator("#held li", has_text="S2 helps")
    assert all(is_on_screen(page, each) for each in (*answers.all(), page.locator("#held .holds")))
    assert held.count() == 1 and is_on_screen(page, held)
    ranks = page.locator(".ranking td:first-child").all_inner_texts()
    assert ranks == ["1", "2", "2", "4", "5", "6"]
    assert page.locator(".ranking code").last.inner_text() == "sl"


def test_a_small_phone_has_the_claims_that_held_on_its_first_screen(page):
    page.set_viewport_size({"width": 320, "height": 568})
    assert is_on_screen(page, page.locator("#held li", has_text="S2 helps"))


def test_one_seed_puts_no_variant_clearly_ahead(tmp_path):
    results = Results(tmp_path, only=("sl", "best")).only_the_runs_behind()
    with results.details("best") as details:
        (seed,) = details["seeds"]
        seed["counts"]["cider"] = [[score + 5, 1] for score, _ in seed["counts"]["cider"]]
    text = results.build().text("index.html")
    assert "the luck of one seed may" in text and "clearly ahead" not in text


def test_gains_losses_and_ties_are_kept_apart(page):
    choose(page, a="sl", b="ren_full", show="losses")
    assert "gains on 30, loses on 10 and ties on 960" in page.inner_text("#difference")
    changes = page.locator(".change")
    assert changes.count() == 10 and changes.first.inner_text() == "-0.20"
    choose(page, show="gains")
    page.click("#more")
    assert changes.all_inner_texts() == [f"+{gain:.2f}" for gain in np.linspace(3, 0.1, 30)]
    assert page.locator(".id").first.inner_text() == f"{WORD}29"
    choose(page, show="ties")
    assert set(changes.all_inner_texts()) == {"tie"} and page.locator("img[src=x]").count() == 0


def test_back_and_forward_go_through_each_choice_with_its_results(page):
    seen = [shown(page)]
    for choice in ({"a": "sl"}, {"b": "ren_full"}, {"show": "losses"}):
        choose(page, **choice)
        seen.append(shown(page))
    assert seen[-1] == (["sl", "ren_full", "losses"], ["sl", "ren_full"])
    for earlier in reversed(seen[:-1]):
        page.go_back()
        assert shown(page) == earlier
    page.go_forward()
    assert shown(page) == seen[1]
    page.click("nav >> text=Claims")
    assert shown(page) == seen[1]
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert shown(page) == seen[1]


def test_the_index_leads_to_each_table(page):
    links, titles = page.locator(".index a"), page.locator("#tables h3")
    assert links.all_inner_texts() == titles.all_inner_texts()
    links.last.click()
    assert is_on_screen(page, titles.last)


def test_a_pasted_link_shows_its_choice_and_a_stale_one_the_best(page, address):
    choose(page, a="ren_full", b="sl", show="losses")
    other = page.context.new_page()
    other.goto(page.url)
    assert shown(other) == shown(page) and is_on_screen(other, other.locator("#a"))
    other.goto(f"{address}?a=sl&b=removed&show=%3Cb%3E#photos")
    assert shown(other) == (["sl", "best", "gains"], ["sl", "best"])


def test_the_keyboard_chooses_and_goes_on_at_the_first_new_photo(page):
    choose(page, a="sl", b="ren_full")
    page.focus("#b")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    assert shown(page)[0][2] == "losses"
    page.keyboard.press("ArrowUp")
    page.focus("#more")
    page.keyboard.press("Enter")  # which shows the last ones, and hides the button
    new = page.locator("article").nth(24)
    assert new.evaluate("card => card === document.activeElement") and page.is_hidden("#more")
    page.keyboard.press("Tab")
    assert new.evaluate("card => card.querySelector('summary') === document.activeElement")


def test_a_phone_shows_every_tables_cider_and_the_page_does_not_scroll_sideways(page):
    page.set_viewport_size(PHONE)
    headings = page.get_by_role("columnheader", name="CIDEr", exact=True).all()
    assert len(headings) == 9
    for box in (heading.bounding_box() for heading in headings):
        assert box["x"] + box["width"] <= PHONE["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
