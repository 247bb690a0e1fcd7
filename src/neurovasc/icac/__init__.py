"""Bortsova et al. 2021: intracranial carotid calcium in plain CT, by four U-Nets."""

#: Calcium is strictly above this attenuation, in HU.
THRESHOLD_HU = 130


#: The paper's grey range for viewing calcium: level 40 HU, width 850 HU.
CALCIUM_WINDOW = (-385.0, 465.0)
