import hashlib
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from svmqp.errors import InputError
from svmqp.io import reuters
from svmqp.io.reuters import ARCHIVE, load_reuters
from tests.shared import SHARED, needs_shared

SGML = """<!DOCTYPE lewis SYSTEM "lewis.dtd">
<REUTERS TOPICS="YES" LEWISSPLIT="TRAIN" NEWID="1">
<TOPICS><D>corn</D><D>grain</D><D>corn</D></TOPICS><PLACES><D>usa</D></PLACES>
<TEXT>&#2;<TITLE>CORN</TITLE><BODY>Café &lt;ACME> buys.&#3;</BODY></TEXT></REUTERS>
<REUTERS TOPICS="NO" LEWISSPLIT="TRAIN" NEWID="2"><TOPICS></TOPICS><TEXT>Not used</TEXT></REUTERS>
<REUTERS TOPICS="YES" LEWISSPLIT="TEST" NEWID="3">
<TOPICS><D>corn</D></TOPICS><TEXT TYPE="BRIEF"><TITLE>NO BODY</TITLE></TEXT></REUTERS>
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A small collection on a local server, which stands in for the real address in every test."""
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "reut2-000.sgm").write_text(SGML, encoding="latin-1")
    with tarfile.open(folder / ARCHIVE, "w:gz") as archive:
        archive.add(folder / "reut2-000.sgm", "reut2-000.sgm")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        checksum = hashlib.sha256((folder / ARCHIVE).read_bytes()).hexdigest()
        monkeypatch.setattr(reuters, "URL", f"http://127.0.0.1:{server.server_port}/{ARCHIVE}")
        monkeypatch.setattr(reuters, "SHA256", checksum)
        monkeypatch.setenv("SVMQP_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", [".", ARCHIVE])
def test_folder_and_archive(site, name):
    data = load_reuters(site / name)
    assert data.train.texts[0].split() == ["CORN", "Café", "<ACME>", "buys."]
    assert (data.train.topics, data.train.ids) == ([("corn", "grain")], [1])
    assert (data.test.texts, data.topics) == (["NO BODY"], ["corn"])


def test_the_download_happens_once(site):
    first = load_reuters()
    (site / ARCHIVE).unlink()
    assert load_reuters() == first == load_reuters(site)


def test_a_wrong_download_is_not_kept(site, tmp_path):
    (site / ARCHIVE).write_bytes(b"something else")
    with pytest.raises(InputError, match="checksum is wrong"):
        load_reuters()
    assert list((tmp_path / "data").iterdir()) == []


def test_a_failed_download_says_what_to_get_and_where_to_put_it(site, tmp_path):
    (site / ARCHIVE).unlink()
    with pytest.raises(InputError, match="SVMQP_DATA") as error:
        load_reuters()
    assert reuters.URL in str(error.value)
    assert str(tmp_path / "data") in str(error.value)


def test_damaged_collections(site, tmp_path):
    (site / ARCHIVE).write_bytes((site / ARCHIVE).read_bytes()[:200])
    (site / "reut2-000.sgm").write_text(SGML[:-30], encoding="latin-1")
    for path, message in [
        (site / ARCHIVE, "damaged"),
        (site, "damaged at the story 3"),
        (site / "reut2-000.sgm", "not a whole tar archive"),
        (tmp_path, "does not hold Reuters"),
    ]:
        with pytest.raises(InputError, match=message):
            load_reuters(path)


@needs_shared
def test_modapte_has_its_published_counts(monkeypatch):
    monkeypatch.setenv("SVMQP_DATA", str(SHARED / "data"))
    data = load_reuters()
    assert (len(data.train), len(data.test), len(data.topics)) == (9603, 3299, 90)
    train, test = (Counter(t for ts in part.topics for t in ts) for part in (data.train, data.test))
    published = {"earn": (2877, 1087), "acq": (1650, 719), "grain": (433, 149), "corn": (181, 56)}
    assert {topic: (train[topic], test[topic]) for topic in published} == published
