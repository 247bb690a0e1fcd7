"""Simulated vessel trees in 4D CT."""
