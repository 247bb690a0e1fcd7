import numpy as np

from neurovasc.io.recycling import Recycler


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    recycler = Recycler((4, 5, 6), np.int16)
    first = recycler.empty()
    first[:] = 7
    address, view = first.ctypes.data, first[1:].T.view(np.uint16)[::2]
    del first
    second = recycler.empty()
    second[:] = 9
    assert (view == 7).all()
    del view
    decoy = np.empty((4, 5, 6), np.int16)  # would get that memory, had it been freed
    assert recycler.empty().ctypes.data == address != decoy.ctypes.data
