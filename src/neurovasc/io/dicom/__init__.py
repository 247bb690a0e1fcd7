"""DICOM exports: from files to headers, to stacks of slices, to one scan or time series."""
