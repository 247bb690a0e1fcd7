"""Download the public data of ``data_manifest/datasets.yml``, and verify it."""

import hashlib
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from platformdirs import user_cache_path

from neurovasc.errors import InputError
from neurovasc.progress import track
from neurovasc.resources import MANIFEST
from neurovasc.settings import Settings


class Dataset(Settings):
    """One public data set."""

    about: str
    #: Where it lands in the data folder.
    file: str
    #: ``zip``: the source's files, zipped. ``curves``: its arrays, joined in a table.
    form: Literal["zip", "curves"]
    #: The address of the source folder.
    url: str
    source: str
    licence: str
    credit: str
    use: str
    #: The digest of the file. A zip has one for each member instead, in ``digests/<name>.txt``.
    sha256: str = ""
    cases: tuple[int, ...] = ()


def data_folder() -> Path:
    """The folder that ``NEUROVASC_DATA`` names, or else one in the user's cache folder."""
    named = os.environ.get("NEUROVASC_DATA")
    return Path(named).expanduser().absolute() if named else user_cache_path("neurovasc") / "data"


def read_manifest(manifest: Path = MANIFEST) -> dict[str, Any]:
    """All of ``datasets.yml``: the ``public`` sets and the papers' ``private`` cohorts."""
    return yaml.safe_load((manifest / "datasets.yml").read_text(encoding="utf-8"))


def read_datasets(manifest: Path = MANIFEST) -> dict[str, Dataset]:
    """The public sets by name."""
    return {name: Dataset(**entry) for name, entry in read_manifest(manifest)["public"].items()}


def fetch(names: Iterable[str] = (), manifest: Path = MANIFEST) -> list[Path]:
    """Bring the named sets, or all, into `data_folder`, and return their files.

    A file that is there and right is left alone. An interrupted download goes on where it was.
    """
    datasets = read_datasets(manifest)
    names = list(names) or list(datasets)
    if unknown := [name for name in names if name not in datasets]:
        raise InputError(f"There is no data set {unknown[0]!r}. Choose from {', '.join(datasets)}.")
    for name in names:
        _fetch(name, datasets[name], manifest)
    return [data_folder() / datasets[name].file for name in names]


def _fetch(name: str, dataset: Dataset, manifest: Path) -> None:
    target, work = data_folder() / dataset.file, data_folder() / f".download-{name}"
    digests = {}
    if dataset.form == "zip":
        lines = (manifest / "digests" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        digests = dict(line.split() for line in lines)
    if target.exists():
        if _is_right(target, dataset, digests):
            return
        raise InputError(f"{target} differs from the manifest. Move it away, and fetch again.")
    try:
        work.mkdir(parents=True, exist_ok=True)
        target.parent.mkdir(exist_ok=True)
    except OSError:
        raise InputError(
            f"{data_folder()} cannot be written. Let NEUROVASC_DATA name another folder."
        ) from None

    made = work / ".made"
    if dataset.form == "zip":
        _download(name, dataset.url, digests, work)
        with zipfile.ZipFile(made, "w") as archive:
            for member in digests:  # ZipInfo's fixed date makes the zip the same each time
                data = (work / member).read_bytes()
                archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
    else:
        _join_curves(name, dataset, work, made)
    right = _is_right(made, dataset, digests)
    if right:
        made.replace(target)
    shutil.rmtree(work)
    if not right:
        raise _changed(name)


def _download(name: str, url: str, digests: Mapping[str, str | None], folder: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    store = pooch.create(folder, url + "/", registry=dict(digests), retry_if_failed=1)
    for member in digests:  # pooch's own way of making folders is not safe among threads
        (folder / member).parent.mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(4)
    try:
        list(track(pool.map(store.fetch, digests), name, len(digests)))
    except OSError as error:  # the errors of requests are among these
        raise InputError(
            f"{name} could not be downloaded from {url} ({type(error).__name__}). "
            "Check the connection and fetch again; what has arrived is kept."
        ) from None
    except ValueError:
        raise _changed(name) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _join_curves(name: str, dataset: Dataset, work: Path, table: Path) -> None:
    files = {case: [f"case_{case}/{v}_isles.npy" for v in ("aif", "vof")] for case in dataset.cases}
    # The digest is that of the table, which is checked before it is put in place.
    _download(name, dataset.url, {file: None for pair in files.values() for file in pair}, work)
    lines = ["case,second,artery_hu,vein_hu"]
    try:
        for case, pair in files.items():
            curves = zip(*(np.load(work / file).ravel().tolist() for file in pair), strict=True)
            lines += [f"{case},{t},{round(a, 2)},{round(v, 2)}" for t, (a, v) in enumerate(curves)]
    except (ValueError, EOFError):
        lines = []
    table.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def _is_right(path: Path, dataset: Dataset, digests: dict[str, str]) -> bool:
    if dataset.form != "zip":  # a table; line ends depend on the system that wrote it
        return _sha256(path.read_bytes().replace(b"\r\n", b"\n")) == dataset.sha256
    try:
        with zipfile.ZipFile(path) as archive:
            return {name: _sha256(archive.read(name)) for name in archive.namelist()} == digests
    except (zipfile.BadZipFile, zlib.error):
        return False


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _changed(name: str) -> InputError:
    return InputError(
        f"What was downloaded for {name} does not have the manifest's digest, and was not kept. "
        "Fetch again; if it persists, the source has changed."
    )
