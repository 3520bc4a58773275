import errno
import hashlib
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from requests.adapters import HTTPAdapter

from rlcap.errors import UserError
from rlcap.ingest.download.archives import ATTEMPTS, CHUNK, download, unpack, unpacked
from rlcap.settings.data import Archive
from support.server import serve

BODY = Random(0).randbytes(8 * CHUNK + 5)
MD5 = hashlib.md5(BODY).hexdigest()


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "photos.zip").write_bytes(BODY)
    return folder


def fetch(url, name="photos.zip", md5=MD5):
    return download(Archive(f"{url}/{name}", md5), pause=0)


def break_off(site):
    """Leave the first two chunks behind, as a run does whose link never recovers."""
    with (
        serve(site, ranges=False, break_after=2 * CHUNK) as url,
        pytest.raises(UserError, match=f"resume at byte {2 * CHUNK:,}"),
    ):
        fetch(url)


def test_several_at_once_fetch_an_archive_once(site):
    log = []
    with serve(site, log=log) as url, ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(fetch, [url] * 4))
    assert [path.read_bytes() for path in paths] == [BODY] * 4 and log == [None]


def test_a_disk_without_locks_still_downloads(site, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with serve(site) as url:
        assert fetch(url).read_bytes() == BODY


def test_a_finished_download_is_not_fetched_again(site, capsys):
    log = []
    with serve(site, log=log) as url:
        assert fetch(url).read_bytes() == BODY
        assert fetch(url, md5=MD5.upper()).read_bytes() == BODY
    assert log == [None]
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


def test_a_link_that_keeps_breaking_finishes_while_it_gains(site):
    log = []
    with serve(site, break_after=CHUNK, log=log) as url:
        assert fetch(url).read_bytes() == BODY
    assert log == [None, *(f"bytes={part * CHUNK}-" for part in range(1, 9))]
    assert len(log) > ATTEMPTS


@pytest.mark.parametrize("lengths", [True, False])
def test_a_break_that_raises_no_error_is_resumed_too(site, monkeypatch, lengths):
    build, log = HTTPAdapter.build_response, []

    def as_in_urllib3_1_26(adapter, request, raw):
        raw.enforce_content_length = False
        return build(adapter, request, raw)

    monkeypatch.setattr(HTTPAdapter, "build_response", as_in_urllib3_1_26)
    with serve(site, break_after=7 * CHUNK, log=log, lengths=lengths) as url:
        assert fetch(url).read_bytes() == BODY
    assert log == [None, f"bytes={7 * CHUNK}-"]


@pytest.mark.parametrize("ranges", [True, False])
def test_the_next_run_resumes_or_starts_afresh_as_the_server_allows(site, ranges):
    break_off(site)
    log = []
    with serve(site, ranges=ranges, log=log) as url:
        assert fetch(url).read_bytes() == BODY
    assert log == [f"bytes={2 * CHUNK}-"]


def test_a_run_killed_after_the_last_byte_only_checks_the_file(site):
    log = []
    with serve(site, log=log) as url:
        path = fetch(url)
        path.rename(f"{path}.partial")
        assert fetch(url).read_bytes() == BODY
    assert log == [None, f"bytes={len(BODY)}-"]


@pytest.mark.parametrize("lengths", [True, False])
def test_a_bad_checksum_names_the_url_and_keeps_nothing(site, lengths):
    (site / "photos.zip").write_bytes(BODY[::-1])
    with serve(site, lengths=lengths) as url:
        with pytest.raises(UserError, match=re.escape(f"{url}/photos.zip: wrong checksum")):
            fetch(url)
        (site / "photos.zip").write_bytes(BODY)
        assert fetch(url).read_bytes() == BODY


def test_an_html_page_is_refused_even_with_a_matching_checksum(site):
    (site / "login.html").write_bytes(BODY)
    with serve(site) as url, pytest.raises(UserError, match=rf"{url}/login.html: .* HTML page"):
        fetch(url, "login.html")


def test_a_busy_server_is_tried_again(site):
    with serve(site, errors=[503, 429]) as url:
        assert fetch(url).read_bytes() == BODY


@pytest.mark.parametrize(("status", "requests"), [(404, 1), (503, ATTEMPTS)])
def test_retries_are_bounded(site, status, requests):
    log = []
    with (
        serve(site, errors=[status] * 20, log=log) as url,
        pytest.raises(UserError, match=rf"{url}/photos.zip: .*: {status} "),
    ):
        fetch(url)
    assert len(log) == requests


def zipped(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, name)
    return path


def two_archives(site, url):
    paths = zipped(site / "large.zip", *"abcdef"), zipped(site / "small.zip", "g")
    return [Archive(f"{url}/{p.name}", hashlib.md5(p.read_bytes()).hexdigest()) for p in paths]


def test_the_smallest_archive_comes_first(site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with serve(site) as url:
        unpacked(two_archives(site, url))
    told = capsys.readouterr().err
    assert told.index("small.zip") < told.index("large.zip")


def test_a_source_that_is_down_stops_at_once_and_a_copy_by_hand_serves(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serve(site) as url:
        archives = two_archives(site, url)
        copy = (site / "small.zip").rename(tmp_path / "copy.zip")
        with pytest.raises(UserError, match=r"small\.zip: .*404") as error:
            unpacked(archives)
        assert not list(tmp_path.glob("scratch/downloads/*large*"))
        place = tmp_path / re.search("save it as (.*), or", str(error.value))[1]
        place.write_text("<html>")
        with pytest.raises(UserError, match="404"):
            unpacked(archives)
        assert place.read_text() == "<html>"
        copy.replace(place)
        assert sorted(path.name for path in unpacked(archives).iterdir()) == list("abcdefg")


def test_unpacking_leaves_out_macos_entries(tmp_path):
    archive = zipped(tmp_path / "a.zip", "mes photos/é.jpg", "__MACOSX/mes photos/._é.jpg")
    unpack(archive, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mes photos"]
    assert (tmp_path / "out/mes photos/é.jpg").read_bytes() == "mes photos/é.jpg".encode()


@pytest.mark.parametrize("name", ["../stray", "photos/../../stray", "..\\stray", "{}/stray"])
def test_an_entry_outside_the_folder_is_refused_before_any_is_written(tmp_path, name):
    archive = zipped(tmp_path / "a.zip", "fine.jpg", name.format(tmp_path))
    with pytest.raises(UserError, match="stray points outside"):
        unpack(archive, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_file_that_is_no_zip_is_refused(site, tmp_path):
    with pytest.raises(UserError, match=r"photos\.zip: not a readable zip"):
        unpack(site / "photos.zip", tmp_path / "out")
