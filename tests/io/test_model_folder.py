import json

import numpy as np
import pytest

from neurovasc.errors import InputError
from neurovasc.io.model import read_model, write_model


@pytest.fixture
def folder(tmp_path):
    write_model(tmp_path, "icac", {"cut": 0.5}, {"net": {"w": np.arange(3.0)}}, seed=4)
    return tmp_path


def test_round_trip(folder):
    model = read_model(folder, "icac")
    assert (model.card["settings"], model.card["seed"]) == ({"cut": 0.5}, 4)
    assert model.arrays("net")["w"].tolist() == [0, 1, 2]


def test_the_other_methods_model_is_refused(folder):
    with pytest.raises(InputError, match="model for icac"):
        read_model(folder, "vessels")


def test_damaged_weights_are_refused(folder):
    (folder / "net.npz").write_bytes((folder / "net.npz").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        read_model(folder, "icac")


def test_a_newer_format_is_refused(folder):
    card = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(card | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        read_model(folder, "icac")


def test_objects_are_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        write_model(tmp_path, "icac", {}, {"net": {"w": np.array([{}])}})
