"""Downloads, from a server that the test starts on this machine."""

import hashlib
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
import yaml

from neurovasc.book.pages.data import data_tables
from neurovasc.errors import InputError
from neurovasc.manifest import fetch as fetching
from neurovasc.manifest.fetch import data_folder, fetch, read_datasets

FILES = {"DIRFILE": b"index", "S1/I10": b"first slice", "S1/I20": b"second slice"}
CURVES = "case,second,artery_hu,vein_hu\n7,0,0.0,0.5\n7,1,17.3,-1.25\n"


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_error(self, *_):
        pass


@pytest.fixture
def source(tmp_path, monkeypatch):
    """The served folder, a manifest that points at it, and the list of requests."""
    served, manifest = tmp_path / "served", tmp_path / "manifest"
    for folder in (served / "S1", served / "case_7", manifest / "digests"):
        folder.mkdir(parents=True)
    for name, data in FILES.items():
        (served / name).write_bytes(data)
    np.save(served / "case_7/aif_isles.npy", [0, 17.3])
    np.save(served / "case_7/vof_isles.npy", [0.5, -1.25])
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served))
    server.asked = []
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    common = dict.fromkeys(["about", "source", "licence", "credit", "use"], "")
    common["url"] = f"http://127.0.0.1:{server.server_port}"
    digest = hashlib.sha256(CURVES.encode()).hexdigest()
    public = {
        "head": {"file": "heads/head.zip", "form": "zip", **common},
        "curves": {"file": "v/c.csv", "form": "curves", "cases": [7], "sha256": digest, **common},
    }
    (manifest / "datasets.yml").write_text(yaml.safe_dump({"public": public}, sort_keys=False))
    lines = [f"{name} {hashlib.sha256(data).hexdigest()}\n" for name, data in FILES.items()]
    (manifest / "digests/head.txt").write_text("".join(lines))
    monkeypatch.setenv("NEUROVASC_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield served, manifest, server.asked
    server.shutdown()
    server.server_close()


def test_fetch_once(source, tmp_path):
    _, manifest, asked = source
    head, curves = fetch(manifest=manifest)
    assert head == tmp_path / "data/heads/head.zip" and curves.read_text() == CURVES
    with zipfile.ZipFile(head) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == FILES
    fetch(manifest=manifest)
    assert len(asked) == 5 and sorted(p.name for p in data_folder().iterdir()) == ["heads", "v"]


@pytest.mark.parametrize(("name", "file"), [("head", "S1/I10"), ("curves", "case_7/aif_isles.npy")])
def test_a_changed_source_is_not_kept(source, name, file):
    served, manifest, _ = source
    (served / file).write_bytes(b"something else")
    with pytest.raises(InputError, match="manifest's digest"):
        fetch([name], manifest)
    assert not (data_folder() / read_datasets(manifest)[name].file).exists()


def test_an_interrupted_download_goes_on(source):
    served, manifest, asked = source
    (served / "S1/I20").unlink()
    with pytest.raises(InputError, match="could not be downloaded"):
        fetch(["head"], manifest)
    (served / "S1/I20").write_bytes(FILES["S1/I20"])
    fetch(["head"], manifest)
    assert asked.count("/S1/I10") == 1


def test_a_users_own_file_is_not_overwritten(source):
    (own := data_folder() / "heads/head.zip").parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(InputError, match="differs from the manifest"):
        fetch(["head"], source[1])
    assert own.read_text() == "mine"
    with pytest.raises(InputError, match="Choose from head, curves"):
        fetch(["haed"], source[1])


def test_the_manifests_digests_are_those_of_the_public_data(real_data, monkeypatch):
    monkeypatch.setattr(fetching, "_download", lambda *_: pytest.fail("nothing may be downloaded"))
    present = {
        n: real_data / d.file for n, d in read_datasets().items() if (real_data / d.file).exists()
    }
    assert present and [path.resolve() for path in fetch(present)] == list(present.values())


def test_the_book_credits_every_set():
    page = data_tables()["public_data.txt"]
    assert all(d.credit in page and d.licence in page for d in read_datasets().values())
