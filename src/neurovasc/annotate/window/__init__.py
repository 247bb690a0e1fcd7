"""The annotation window, in Qt: three planes, the mouse and the keys, for any method."""
