"""Spreadsheets in, checked tables out: cells, cohorts, quality decisions and follow-up."""
