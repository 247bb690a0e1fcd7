"""The papers' annotation tools as plain functions, and a window for them."""
