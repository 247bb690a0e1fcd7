"""Figures and HTML pages: results in, pictures out."""
