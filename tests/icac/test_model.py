from dataclasses import replace

import numpy as np
import pytest
from support.icac import TINY, random_weights

from neurovasc.errors import InputError
from neurovasc.icac.model import IcacModel
from neurovasc.icac.training.start import starting_point, untrained


def test_a_model_keeps_its_own_screening_network(tmp_path):
    weights = dict.fromkeys(TINY.losses, random_weights(TINY.network, 0))
    model, own = replace(untrained(TINY), weights=weights), random_weights(TINY.network, 1)
    model.save(tmp_path)
    assert IcacModel.load(tmp_path).screening is None  # so the shipped one screens
    replace(model, screening=own).save(tmp_path)
    np.testing.assert_equal(starting_point(model=tmp_path).screening, own)
    (tmp_path / "screening.npz").write_bytes(b"")
    with pytest.raises(InputError, match=r"screening\.npz is missing or damaged"):
        IcacModel.load(tmp_path)
