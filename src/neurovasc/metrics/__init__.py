"""Overlap, distances and curves between masks."""
