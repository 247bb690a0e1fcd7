"""Each method's part of the window: its tools, grey ranges, controls and overlays."""

from neurovasc.annotate.panels.calcium import CalciumPanel
from neurovasc.annotate.panels.vessels import VesselPanel

__all__ = ["CalciumPanel", "VesselPanel"]
