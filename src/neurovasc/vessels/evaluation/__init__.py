"""The paper's evaluations: one mask, a cohort, and the observers."""
