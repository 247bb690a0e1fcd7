"""Simulated carotid calcium in plain CT."""
