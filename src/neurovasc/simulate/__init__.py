"""Seeded, procedural heads, vessels, calcium, scanners, observers and outcomes."""
