"""The papers' annotation tools as plain functions, and a napari window for them."""
