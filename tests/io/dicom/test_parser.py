"""Parsing only what varies gives what pydicom gives for each file alone."""

from io import BytesIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from support.dicom import slices_of
from support.scans import GRID, phantom

from neurovasc.image import Grid
from neurovasc.io.dicom import parser

SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian]


def stored(ds):
    pydicom.dcmwrite(file := BytesIO(), ds, enforce_file_format=True)
    return file.getvalue()


def plain(element):
    return element.value if element.is_raw else str(element.value)


def test_headers_that_vary_in_values_lengths_tags_and_syntax():
    rng, reader = np.random.default_rng(0), parser.HeaderParser()
    for ds in slices_of(phantom(Grid.axial((120, 6, 6), 1))):
        ds.file_meta.TransferSyntaxUID = SYNTAXES[rng.choice(3, p=[0.6, 0.3, 0.1])]
        ds.SeriesDescription = "x" * rng.integers(0, 9)
        if rng.random() < 0.1:
            ds.PatientID = "B"
        if rng.random() < 0.3:
            ds.KVP = rng.choice([80, 120])
        if rng.random() < 0.3:
            ds.DerivationCodeSequence = [Dataset()]
            ds.DerivationCodeSequence[0].CodeValue = "1" * rng.integers(1, 5)
            ds["DerivationCodeSequence"].is_undefined_length = rng.random() < 0.5
        data = stored(ds)
        tags, at = reader.parse(BytesIO(data), data)
        assert data[at:] == ds.PixelData
        alone = pydicom.dcmread(BytesIO(data), stop_before_pixels=True)
        found = {tag: plain(each) for tag, each in tags.elements.items() if tag >> 16 != 2}
        assert found == {tag: plain(each) for tag, each in alone.items()}
        assert tags.text("TransferSyntaxUID") == alone.file_meta.TransferSyntaxUID


def test_a_series_is_parsed_in_full_only_at_its_start(monkeypatch):
    reader, calls, dcmread = parser.HeaderParser(), [], pydicom.dcmread
    files = [stored(ds) for ds in slices_of(phantom(GRID), SOPInstanceUID="1.2")]
    monkeypatch.setattr(pydicom, "dcmread", lambda *a, **k: calls.append(a) or dcmread(*a, **k))
    for data in files:
        reader.parse(BytesIO(data), data)
    assert len(calls) == 2
    cut = files[0][: -2 * 20 * 16 - 20]
    assert reader.parse(BytesIO(cut), cut)[1] is None
