"""A procedural head: its anatomy, its seeded variations, and its voxels."""
