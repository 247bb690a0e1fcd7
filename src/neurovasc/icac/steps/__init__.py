"""The steps before the networks: align the scan, check it, and measure its texture."""
