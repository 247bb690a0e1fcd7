"""What ``data_manifest/`` lists: the public data sets, and the papers' published values."""
