"""Write images as DICOM, the way scanners and archives do."""

import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from neurovasc.image import Grid, Image, resample

#: Planted in every file. No output may hold any of them.
IDENTIFIERS = {
    "PatientName": "Zyxwart^Quillemina",
    "PatientID": "PID4471908",
    "PatientBirthDate": "19370412",
    "AccessionNumber": "ACC5529013",
    "InstitutionName": "Saint Vorquel Infirmary",
    "ReferringPhysicianName": "Kwazimodo^Ulrich",
    "StudyDate": "20190723",
    "StudyDescription": "Head of Mrs Zyxwart",
    "SeriesDescription": "Zyxwart routine",
    "StudyInstanceUID": "1.2.826.0.1.3680043.8.498.7711",
}
SECRETS = ("Zyxwart", "Quillemina", "Vorquel", "Kwazimodo", *IDENTIFIERS.values())


def leaks(text):
    """The planted identifiers that occur in the text."""
    return [secret for secret in SECRETS if secret.lower() in text.lower()]


def slices_of(image, number=2, *, slope=1, intercept=-1024, **tags):
    """One dataset for each plane of the image, whose grid may be sheared. Tags override."""
    affine, spacing = image.grid.affine, image.grid.spacing
    series = tags.pop("SeriesInstanceUID", None) or f"{IDENTIFIERS['StudyInstanceUID']}.{number}"
    datasets = []
    for index, plane in enumerate(image.array):
        ds = Dataset()
        ds.file_meta = FileMetaDataset()
        ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        ds.update(IDENTIFIERS)
        ds.SOPClassUID, ds.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
        ds.Modality, ds.ImageType = "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
        ds.SeriesInstanceUID, ds.SeriesNumber, ds.InstanceNumber = series, number, index + 1
        ds.FrameOfReferenceUID = IDENTIFIERS["StudyInstanceUID"] + ".0"
        ds.ImagePositionPatient = _decimals(image.grid.to_points([index, 0, 0]))
        ds.ImageOrientationPatient = _decimals((affine[:3, [2, 1]] / spacing[[2, 1]]).T.ravel())
        ds.PixelSpacing, ds.SliceThickness = _decimals(spacing[1:]), f"{spacing[0]:.3f}"
        ds.Rows, ds.Columns = plane.shape
        ds.SamplesPerPixel, ds.PhotometricInterpretation = 1, "MONOCHROME2"
        ds.BitsAllocated, ds.BitsStored, ds.HighBit, ds.PixelRepresentation = 16, 16, 15, 1
        ds.RescaleSlope, ds.RescaleIntercept = slope, intercept
        ds.PixelData = np.rint((plane - float(intercept)) / slope).astype("<i2").tobytes()
        ds.update(tags)
        datasets.append(ds)
    return datasets


def time_points_of(series, number=8, *, one_series=True, start=12 * 3600, **tags):
    """The datasets of each time point of a `TimeSeries`, two seconds apart."""
    volumes = []
    for index, image in enumerate(series):
        own = {"AcquisitionTime": clock(start + 2 * index)}
        if series.exposures:
            own["Exposure"] = round(series.exposures[index])
        volumes.append(slices_of(image, number + index * (not one_series), **own | tags))
    return volumes


def clock(seconds):
    """A DICOM time for seconds since midnight."""
    seconds %= 86400
    return f"{int(seconds // 3600):02}{int(seconds % 3600 // 60):02}{seconds % 60:06.3f}"


def save(datasets, folder, prefix="IM", suffix=""):
    """Write the datasets to a folder, under names in a shuffled order, and return the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    names = np.random.default_rng(0).permutation(len(datasets))
    for name, ds in zip(names, datasets, strict=True):
        ds.save_as(folder / f"{prefix}{name:04}{suffix}", enforce_file_format=True)
    return folder


def write_dicom(image, folder, number=2, **tags):
    """Write the image as one series, and return the folder."""
    return save(slices_of(image, number, **tags), folder, prefix=f"S{number}_")


def zip_folder(folder, path):
    """Zip everything under the folder, and return the zip."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(Path(folder).rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


def tilted_grid(grid, degrees):
    """An axial grid as a tilted gantry scans it: the planes turn; the table still moves in z."""
    angle = np.radians(degrees)
    affine = grid.affine.copy()
    affine[:3, 1] = grid.spacing[1] * np.array([0, np.cos(angle), -np.sin(angle)])
    affine[:3, 3] = grid.centre - affine[:3, :3] @ (np.array(grid.shape) - 1) / 2
    return Grid(grid.shape, affine)


def tilt(image, degrees):
    """The image scanned with a tilted gantry."""
    turned = resample(image, tilted_grid(image.grid, degrees), fill=-1000)
    return Image(np.rint(turned.array).astype(np.int16), turned.grid)


def enhanced(datasets):
    """The slices as the frames of one Enhanced CT file."""

    def item(source, *keywords, **more):
        ds = Dataset()
        ds.update({keyword: source[keyword].value for keyword in keywords} | more)
        return [ds]

    first = datasets[0]
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness")
    moved += ("RescaleSlope", "RescaleIntercept", "AcquisitionTime", "Exposure")
    ds = Dataset()
    ds.update({e.keyword: e.value for e in first if e.keyword not in moved})
    ds.file_meta = first.file_meta
    ds.SOPClassUID, ds.NumberOfFrames = uid.EnhancedCTImageStorage, len(datasets)
    shared = Dataset()
    shared.PlaneOrientationSequence = item(first, "ImageOrientationPatient")
    shared.PixelMeasuresSequence = item(first, "PixelSpacing", "SliceThickness")
    ds.SharedFunctionalGroupsSequence, ds.PerFrameFunctionalGroupsSequence = [shared], []
    for source in datasets:
        frame = Dataset()
        frame.PlanePositionSequence = item(source, "ImagePositionPatient")
        frame.PixelValueTransformationSequence = item(source, "RescaleSlope", "RescaleIntercept")
        if "AcquisitionTime" in source:
            moment = "20190723" + source.AcquisitionTime
            frame.FrameContentSequence = item(source, FrameAcquisitionDateTime=moment)
        if "Exposure" in source:
            frame.CTExposureSequence = item(source, ExposureInmAs=float(source.Exposure))
        ds.PerFrameFunctionalGroupsSequence.append(frame)
    ds.PixelData = b"".join(source.PixelData for source in datasets)
    return ds


def jpeg_lossless(ds, scratch):
    """The dataset compressed by GDCM, since pydicom has no encoder for it."""
    import gdcm

    ds.save_as(scratch, enforce_file_format=True)
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(scratch))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(scratch))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    result = pydicom.dcmread(BytesIO(scratch.read_bytes()))
    scratch.unlink()
    return result


def _decimals(values):
    return [f"{value:.6f}" for value in values]
