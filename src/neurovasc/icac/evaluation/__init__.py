"""The paper's evaluations: scores, another scanner, visual review, and single lesions."""
