"""The report of one scan: a page that needs no other file, and a thumbnail."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurovasc.image import Image, Segmentation, bounding_box, reorient, transform_points
from neurovasc.io.results import STAMP
from neurovasc.metrics.calcium import number_lesions
from neurovasc.metrics.space import place
from neurovasc.report import cuts
from neurovasc.report.pages import raster, thumbnail
from neurovasc.report.pages.explained import explain
from neurovasc.report.pages.render import write_page
from neurovasc.report.pages.slice_viewer import fit_to_page, slice_viewer
from neurovasc.report.pages.vessel_flow import flow_sections
from neurovasc.report.style import PREDICTION
from neurovasc.report.words import in_words

_PROJECTION_PIXELS = 480


def write_scan_report(
    folder: Path, segmentation: Segmentation, title: str, facts: Mapping[str, Any]
) -> None:
    """Write ``report.html`` and ``thumbnail.png`` into ``folder``.

    ``facts`` holds the model's ``limits`` (sentences); any others are listed as they are. Only the
    segmentation's background is drawn, so the page shows no more of the head than that does.
    """
    found = segmentation
    mask = cuts.cover(found.mask, found.background.grid)
    picture = fit_to_page(found.background)
    tiles = thumbnail.Tiles(found.background, found.window, mask)
    show = _show_lesions if "lesions" in found.tables else _show_whole_mask
    sheet, shown = show(found, picture, tiles)
    thumbnail.write_sheet(folder / "thumbnail.png", sheet)
    limits, volume = facts.get("limits") or (), found.mask.volume
    write_page(
        folder / "report.html",
        "scan.html",
        title=title,
        empty=not volume,
        hidden_mm3=volume - mask.volume,
        is_4d="time_points" in found.values,
        voxel_mm=picture.grid.spacing,
        coarser=picture.array.size < found.background.array.size,
        values=list(explain({**found.values, "doubt": found.doubt})),
        notes=found.notes,
        limits=[limits] if isinstance(limits, str) else limits,
        facts={in_words(key): value for key, value in facts.items() if key != "limits"},
        stamp=facts.get(STAMP, ""),
        flow=flow_sections(found),
        **shown,
    )


def _show_lesions(
    found: Segmentation, picture: Image, tiles: thumbnail.Tiles
) -> tuple[list, dict[str, Any]]:
    """The thumbnail and the page's parts, for calcium: numbered lesions round the siphons."""
    lesions, frame = found.tables["lesions"], np.asarray(found.values["head_frame"])
    axial = reorient(tiles.mask)
    part = axial.crop(bounding_box(axial.array))
    labels = part.with_array(number_lesions(part, frame))
    points = [
        cuts.telling_points(labels.with_array(labels.array == number), "axial")[0]
        for number in lesions["lesion"]
    ]
    on_picture = fit_to_page(place(labels if points else axial, tiles.background.grid))
    viewer = slice_viewer(
        picture,
        on_picture.array,
        [("Calcium", PREDICTION)] * len(points),
        window=found.window,
        at=points[0] if points else transform_points(frame, thumbnail.LEFT_SIPHON),
        head_frame=frame,
    )
    rows = lesions.drop(columns="confidence").to_dict("records")
    rows = [
        row | {"at": picture.grid.to_indices(at).tolist()}
        for row, at in zip(rows, points, strict=True)
    ]
    sheet = thumbnail.siphon_sheet(tiles, frame, lesions, labels, points)
    return sheet, {"viewer": viewer, "lesions": rows, "projections": {}}


def _show_whole_mask(
    found: Segmentation, picture: Image, tiles: thumbnail.Tiles
) -> tuple[list, dict[str, Any]]:
    """The same for any other mask, such as the vessels."""
    mask = fit_to_page(tiles.mask)
    at = cuts.mosaic_points(picture, mask, "axial", 1)[0]
    viewer = slice_viewer(picture, mask.array, [("Mask", PREDICTION)], window=found.window, at=at)
    # Pooled voxels are maxima already, so they give the same projections sooner.
    tiles = replace(tiles, background=picture, mask=mask)
    large, projections = replace(tiles, pixels=_PROJECTION_PIXELS), {}
    for plane in cuts.PLANES:
        tile = large.projection(plane)
        overlay = raster.overlay(tile.marked, PREDICTION, 0.8)
        projections[plane] = (
            raster.data_url(tile.picture, "jpeg", quality=85),
            raster.data_url(overlay),
        )
    sheet = thumbnail.whole_head_sheet(tiles)
    return sheet, {"viewer": viewer, "lesions": [], "projections": projections}
