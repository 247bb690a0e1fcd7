"""Train and cross-validate the ensemble on a cohort of annotated scans."""
