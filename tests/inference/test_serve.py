"""`rlcap serve`, in a real browser."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pillow_heif
import psutil
import pytest
import requests
import torch
from PIL import Image

import rlcap
from rlcap.cli import main
from rlcap.models.model import load_model
from rlcap.text.vocabulary import Vocabulary

DRAGGED = """([name, bytes]) => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([new Uint8Array(bytes)], name));
    return dragged;
}"""
MARKUP = tuple(f"<i>{word}</i>**{word}**" for word in "abcdefgh")


@contextmanager
def serving(model, temporary):
    """Under variables that would have Gradio do what it must not. All name this machine."""
    variables = {
        "GRADIO_SHARE": "True",
        "GRADIO_SHARE_SERVER_ADDRESS": "127.0.0.1:1",
        "GRADIO_SERVER_NAME": "127.0.0.2",
        "GRADIO_ANALYTICS_ENABLED": "True",
        "GRADIO_SSR_MODE": "True",
        "GRADIO_VIBE_MODE": "1",
        "GRADIO_ALLOWED_PATHS": str(Path.cwd()),
        "GRADIO_TEMP_DIR": str(temporary / "kept"),
        "TMPDIR": str(temporary),
    }
    command = [sys.executable, "-m", "rlcap", "serve", "--model", model, "--n-best", "4"]
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server, re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def lines(captioner, photo):
    return "\n".join(f"{each.text}  ({each.score:.2f})" for each in captioner.best(photo, 4))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium")
def test_a_dropped_photo_is_captioned_and_explained_and_stays_here(models, photos, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    model = load_model(models / "updown", torch.device("cpu"))
    replace(model, folder=Path("marked"), vocabulary=Vocabulary(MARKUP), frequencies=None).save()
    captioner = rlcap.Captioner("marked")
    pillow_heif.from_pillow(Image.open(photos[3])).save("phone.heic")
    gray = np.asarray(Image.open(photos[5]).convert("L"))
    Image.fromarray(gray.astype(np.uint16) * 257).save("deep.png")
    Path("notes.jpg").write_text("no photo")
    with Path("huge.jpg").open("wb") as file:
        file.truncate(101 * 2**20)
    (temporary := tmp_path / "temporary").mkdir()

    with serving("marked", temporary) as (server, url), sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(url)
        captions, wait = page.get_by_label("Best captions"), {"timeout": 120_000}

        def choose(name):
            expect(page.get_by_text("Drop File Here")).to_be_visible(**wait)
            page.locator("input[type=file]").set_input_files(name)

        def drop(name):
            dragged = page.evaluate_handle(DRAGGED, [name, list(Path(name).read_bytes())])
            page.get_by_text("Drop File Here").dispatch_event("drop", {"dataTransfer": dragged})

        expect(page.get_by_label("Model")).to_have_value("marked", **wait)
        choose("phone.heic")
        expect(captions).to_have_value(lines(captioner, "phone.heic"), **wait)
        assert "<i>" in captions.input_value() and page.locator("i").count() == 0
        expect(page.get_by_text("It drew on the lit regions")).to_be_visible(**wait)
        source = page.locator("img[src*='file=']").last.get_attribute("src")
        figure = Image.open(io.BytesIO(page.request.get(source).body()))
        assert figure.tobytes() == captioner.explain("phone.heic", 4)["attention"].tobytes()
        page.screenshot(path="page.png", full_page=True)
        assert lines(captioner, gray) != captions.input_value()
        drop("deep.png")
        expect(captions).to_have_value(lines(captioner, gray), **wait)
        drop("notes.jpg")
        expect(page.get_by_label("Note", exact=True)).to_have_value(
            re.compile(r"^notes\.jpg: \w"), **wait
        )
        expect(captions).to_have_value("")
        choose("huge.jpg")
        expect(page.get_by_text(re.compile("exceed.* 100", re.I))).to_be_visible(**wait)
        assert [each for each in asked if not each.startswith((url, "data:", "blob:"))] == []
        browser.close()

        process = psutil.Process(server.pid)
        listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"] and not process.children()
        config = requests.get(f"{url}config").json()
        assert not config["analytics_enabled"] and not config["vibe_mode"]
        assert requests.get(f"{url}gradio_api/file={photos[0].resolve()}").status_code == 403
        assert requests.get(url, headers={"Host": "elsewhere.invalid"}).status_code == 400
        assert list(temporary.rglob("phone.heic"))
        server.send_signal(signal.SIGTERM)
        assert server.wait() == 0
    assert [path for path in temporary.rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_a_model_with_nothing_to_explain_still_captions(models, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    from rlcap.inference.page import FIGURES, NO_FIGURE, build_page

    captioner = rlcap.Captioner(models / "lstm")
    answer = build_page(captioner, "lstm", 4).fns[0].fn(str(photos[0]))
    shown = {part.label: value for part, value in answer.items()}
    assert shown["Best captions, with their scores"] == lines(captioner, photos[0])
    assert shown["Note"]["value"] == NO_FIGURE
    assert not any(shown[label]["visible"] for label, _ in FIGURES.values())


def test_without_gradio_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(SystemExit, match=r"^error: .*pip install 'rlcap\[serve\]'$"):
        main(["serve", "--model", "models/best"])
