"""`neurovasc vessels` on one scan of the paper's size, in each form that an archive exports.

Each run is a new process, on files that are in the system's cache. vessel_inputs.py writes them.
"""

import argparse
import json
import shutil
import tempfile
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import pydicom
import record
from isal import isal_zlib
from pydicom.encaps import get_frame
from record import run_python
from vessel_inputs import folder_of

from neurovasc.io.mask import read_mask
from neurovasc.metrics.overlap import dice
from neurovasc.parallel import thread_count

#: Each form's file or folder, the plain file with the same voxels, and its fastest decoder.
FORMS = {
    "`.nii`": ("scan.nii", "scan.nii", None),
    "`.nii.gz`": ("scan.nii.gz", "scan.nii", None),
    "DICOM, a file a slice": ("dicom", "scan.nii", None),
    "DICOM in a zip": (
        "dicom.zip",
        "scan.nii",
        lambda data: isal_zlib.decompress(data, -15, 10**6),
    ),
    "JPEG lossless": ("jpeg", "scan.nii", imagecodecs.jpeg8_decode),
    "JPEG-LS": ("jpeg_ls", "scan.nii", imagecodecs.jpegls_decode),
    "`.nii`, 40 mm": ("slab.nii", "slab.nii", None),
    "JPEG 2000, 40 mm": ("jpeg_2000", "slab.nii", imagecodecs.jpeg2k_decode),
}
EVERY, ROUNDS = 5, 3
# DICOM rounds the geometry to six digits, which may tip a voxel here and there.
LEAST_AGREEMENT = 0.999


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


def bring_into_cache(path):
    block = bytearray(1 << 24)
    for name in files_of(path):
        with name.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def compressed_slices(path):
    """The compressed bytes of every fifth slice."""
    if path.is_dir():
        return [get_frame(pydicom.dcmread(name).PixelData, 0) for name in files_of(path)[::EVERY]]
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()[::EVERY]
        for entry in entries:  # described as stored, a member comes out as it lies in the zip
            entry.compress_type, entry.file_size = zipfile.ZIP_STORED, entry.compress_size
            del entry.CRC
        return [archive.read(entry) for entry in entries]


def decoding_seconds(path, decode):
    slices = compressed_slices(path)
    with ThreadPoolExecutor(thread_count()) as pool:
        return EVERY * record.timed(lambda: list(pool.map(lambda s: len(decode(s)), slices)))[1]


def main(out):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a quick check that stores nothing")
    small = parser.parse_args().small
    run_python(Path(__file__).with_name("vessel_inputs.py"), *["--small"] * small)
    kept, timings = folder_of(small), defaultdict(list)

    def segment(name, target):
        bring_into_cache(kept / name)
        return run_python("-m", "neurovasc", "vessels", kept / name, "-o", out / target)

    segment("slab.nii", "first")  # compiles, as happens once per installation
    # Runs vary by a fifth, so the forms take turns. A folder that is up to date would be skipped.
    for _ in range(ROUNDS):
        for name, _, _ in FORMS.values():
            shutil.rmtree(out / name, ignore_errors=True)
            timings[name].append(segment(name, name))
    runs = {name: sorted(each)[ROUNDS // 2] for name, each in timings.items()}

    rows = []
    for form, (name, plain, decode) in FORMS.items():
        (seconds, peak), alone = runs[name], decode and decoding_seconds(kept / name, decode)
        expected = read_mask(out / plain / "mask.nii.gz")
        found = read_mask(out / name / "mask.nii.gz", expected.grid)
        rows.append(
            {
                "form": form,
                "size_gb": sum(file.stat().st_size for file in files_of(kept / name)) / 1e9,
                "seconds": seconds,
                "of_nii": seconds / runs[plain][0],
                "decoding": f"{alone:.1f} s" if alone else "",
                "of_decoding": alone and seconds / alone,
                "peak_gb": peak,
                "dice": dice(expected.array, found.array),
            }
        )
    print(json.dumps(rows, indent=1)) if small else record.store("speed_forms", {"forms": rows})
    if min(row["dice"] for row in rows) < LEAST_AGREEMENT:
        raise SystemExit("A form gives another mask than its .nii.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
