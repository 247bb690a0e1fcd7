"""Cerebral vessels in 4D CT (Meijs 2017) and carotid calcium in plain CT (Bortsova 2021)."""
