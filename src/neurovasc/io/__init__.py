"""Files in, checked objects out. Every format check lives here."""
