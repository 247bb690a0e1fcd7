"""Train the forest on a cohort of partly annotated scans."""
