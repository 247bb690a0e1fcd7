"""Bortsova et al. 2021: intracranial carotid calcium in plain CT, by four U-Nets."""
