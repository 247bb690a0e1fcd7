import numpy as np
import pandas as pd
import pytest

from neurovasc.image import Grid, Image, Segmentation
from neurovasc.report.pages.scan import write_scan_report
from neurovasc.report.vessel_views import TreePoints


def two_tubes():
    """An early artery on the patient's left, and a late vein on the right, in 3 mm slices."""
    grid = Grid.axial((12, 30, 40), (3.0, 1.0, 1.0))
    labels = np.zeros(grid.shape, np.uint8)
    labels[1:11, 12:17, 30:35], labels[1:11, 12:17, 5:10] = 1, 2
    mask, peaks = Image(labels > 0, grid), np.float32([0, 10, 16])[labels]
    values = {"volume_mm3": mask.volume, "arterial_peak_s": 10.0, "venous_peak_s": 16.0}
    values |= {"arterial_input_mm": [12.5, 0, 0], "venous_output_mm": None}
    curves = pd.DataFrame({"time_s": [0, 10, 20], "artery_hu": [40, 300, 90], "vein_hu": np.nan})
    images = {"labels": Image(labels, grid), "time_to_peak": Image(peaks, grid)}
    background = Image(100 * labels, grid)
    return Segmentation(
        mask, background, (0, 150), values, images=images, tables={"curves": curves}
    )


@pytest.mark.parametrize("plane", ["axial", "coronal"])
def test_a_time_map_has_the_early_left_red_on_the_right_and_no_gaps_between_slices(plane):
    picture = TreePoints.of(two_tubes()).projection(plane, "time").astype(int)
    redness, middle = picture[..., 0] - picture[..., 2], len(picture) // 2
    assert redness[:, middle:].max() > 150 and redness[:, middle:].min() == 0
    assert redness[:, :middle].min() < -150 and redness[:, :middle].max() == 0
    assert np.all(np.diff(np.flatnonzero(picture.any(axis=(1, 2)))) == 1)


def test_the_tree_turns_and_hides_its_veins_offline(tmp_path, browser):
    write_scan_report(tmp_path, two_tubes(), "Tubes", {})
    page, errors = browser.new_context(offline=True).new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "report.html").as_uri())

    def sides():
        """The colours in the left and in the right half of a row below the labels."""
        row = page.evaluate("""async () => {
            await new Promise(requestAnimationFrame);
            const context = document.querySelector("#tree canvas").getContext("2d");
            return [...context.getImageData(0, 440, 720, 1).data];
        }""")
        pixels = np.reshape(row, (2, 360, 4))
        return np.sign((pixels[..., 0] - pixels[..., 2]).sum(axis=1)).tolist()

    blue, red = -1, 1
    assert sides() == [blue, red]
    page.focus("#tree canvas")
    for _ in range(21):  # half a turn
        page.keyboard.press("ArrowRight")
    assert sides() == [red, blue]
    page.uncheck("#tree [name=veins]")
    assert sides() == [red, 0] and not errors
