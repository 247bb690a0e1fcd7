"""What the forest sees of a voxel: the paper's 24 features, and ours of the contrast bolus."""
