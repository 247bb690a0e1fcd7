import subprocess
import sys

import neurovasc as nv


def test_the_command_retrains_a_model_like_the_shipped_one(tmp_path):
    command = ["-m", "neurovasc.pretrained.recipes.vessels", "--scans", "3", "-o", tmp_path]
    subprocess.run([sys.executable, *command], check=True)
    model, shipped = nv.VesselModel.load(tmp_path), nv.VesselModel.load()
    assert model.settings == shipped.settings and len(model.atlases) == len(shipped.atlases)
    assert model.facts["command"].endswith("--seed 0 --scans 3")
    assert model.facts["left_out"]["dice"] > 0.5
