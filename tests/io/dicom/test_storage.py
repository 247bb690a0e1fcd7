"""The forms in which a DICOM file stores its pixels, honest or not about them."""

import tracemalloc
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread, examples, uid
from pydicom.data import get_testdata_file
from pydicom.encaps import encapsulate
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info
from support import dicom
from support.scans import phantom

from neurovasc.errors import InputError
from neurovasc.image import Grid
from neurovasc.io.dicom.files import list_members
from neurovasc.io.dicom.header import HeaderReader
from neurovasc.io.dicom.pixels import read_slices
from neurovasc.io.dicom.storage import Storage, stored_frames
from neurovasc.io.scan import read_scan

SCAN = phantom(Grid.axial((5, 32, 32), (2, 1, 1)))
ENCODERS = {
    uid.JPEGLosslessSV1: lambda plane, bits: imagecodecs.jpeg8_encode(
        plane, lossless=True, predictor=1, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda plane, bits: imagecodecs.jpegls_encode(plane),
    uid.JPEG2000Lossless: lambda plane, bits: imagecodecs.jpeg2k_encode(
        plane, reversible=True, codecformat="j2k", bitspersample=bits
    ),
}


@pytest.mark.parametrize("padding", [0, 64])
@pytest.mark.parametrize("implicit", [True, False])
def test_a_transfer_syntax_that_names_the_other_vr(tmp_path, implicit, padding):
    claimed = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
    for index, ds in enumerate(dicom.slices_of(SCAN)):
        ds.file_meta.TransferSyntaxUID, ds["PixelData"].VR = claimed, "OW"
        if padding:
            ds.DataSetTrailingPadding = bytes(padding)
        file = DicomBytesIO()
        file.write(bytes(128) + b"DICM")
        write_file_meta_info(file, ds.file_meta, enforce_standard=False)
        file.is_implicit_VR, file.is_little_endian = implicit, True
        write_dataset(file, ds)
        (tmp_path / str(index)).write_bytes(file.getvalue())
    np.testing.assert_array_equal(read_scan(tmp_path).array, SCAN.array)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_small_deflated_file_that_inflates_hugely_takes_no_memory(tmp_path, zipped):
    slices = dicom.slices_of(SCAN)
    slices[0].file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    slices[0].private_block(0x29, "maker", create=True).add_new(1, "OB", bytes(110_000_000))
    path = dicom.save(slices, tmp_path / "scan")
    path = dicom.zip_folder(path, tmp_path / "scan.zip") if zipped else path
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="inflates to over the limit of 100 MB"):
            read_scan(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", ["RLE", "jp2klossless", "jpeg_ls_lossless", "bigendian"])
def test_other_encoders_files_give_the_pixels_of_the_plain_one(form):
    path = examples.get_path("mr").with_name(f"MR_small_{form}.dcm")
    slices, _ = HeaderReader().read(*list_members(path))
    plain = dcmread(get_testdata_file("MR_small.dcm", download=False)).pixel_array
    np.testing.assert_array_equal(read_slices(path, slices)[0], plain)


@pytest.mark.filterwarnings("ignore:The end of the encapsulated")
@given(
    syntax=st.sampled_from(list(ENCODERS)),
    bits=st.sampled_from([12, 16]),
    signed=st.booleans(),
    fragments=st.integers(1, 3),
    offsets=st.booleans(),
    indices=st.sets(st.integers(0, 3), min_size=1).map(sorted),
)
def test_any_frames_come_back_with_their_sign(syntax, bits, signed, fragments, offsets, indices):
    bits = 16 if syntax == uid.JPEGLSLossless else bits  # its encoder takes no precision
    low = -(2 ** (bits - 1)) * signed
    planes = np.random.default_rng(bits).integers(low, low + 200, (4, 32, 40))
    patterns = (planes % 2**bits).astype(np.uint16)
    data = encapsulate([ENCODERS[syntax](p, bits) for p in patterns], fragments, offsets)
    storage, delimiter = Storage(syntax, 0, 4, 16), b"\xfe\xff\xdd\xe0" + bytes(4)
    found = stored_frames(BytesIO(data + delimiter), storage, indices, (32, 40), bits, signed)
    np.testing.assert_array_equal(list(found), planes[indices])
    with pytest.raises((EOFError, RuntimeError, ValueError)):
        list(stored_frames(BytesIO(data[:-30]), storage, [3], (32, 40), bits, signed))
