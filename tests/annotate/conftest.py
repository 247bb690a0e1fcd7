"""One virtual display for all tests of the window."""

import gc
import shutil
import subprocess
import sys

import matplotlib
import pytest

from neurovasc.annotate.session import require_window, start_work


@pytest.fixture(scope="session")
def display():
    """The name of an Xvfb display, to which this process's Qt is connected."""
    widgets = pytest.importorskip("qtpy.QtWidgets", reason="needs the annotate extra")
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    matplotlib.use("agg")  # or the figures of later tests would find Qt running, and use it
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0"]
    with subprocess.Popen([*command, "1400x900x24"], stdout=subprocess.PIPE, text=True) as server:
        try:
            name = f":{server.stdout.readline().strip()}"
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("DISPLAY", name)
                patch.setenv("QT_QPA_PLATFORM", "xcb")
                require_window()
                app = widgets.QApplication([])
            yield name
            from qtpy import sip

            sip.delete(app)  # Qt ends the process if its display goes first
        finally:
            server.terminate()


@pytest.fixture
def open_window(display, monkeypatch):
    """Takes what ``start_work`` takes, and gives the user of a new window."""
    from support.window import User

    from neurovasc.annotate.window.main import Window

    users, errors = [], []
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: errors.append(error))

    def opened(*arguments):
        users.append(User(Window(start_work(*arguments))))
        return users[-1]

    gc.freeze()  # so that the collection below looks only at what this test has made
    yield opened
    for user in users:
        user.window.close()
    users.clear()
    gc.collect()  # here, and not in some later test's thread
    gc.unfreeze()
    if errors:
        raise errors[0]
