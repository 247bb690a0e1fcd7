"""The settings of the vessel method. The defaults are those of Meijs et al. (2017)."""

from typing import Literal

from pydantic import AliasChoices, Field

from neurovasc.settings import Settings, choose


class VesselSettings(Settings):
    """How a forest is trained and applied. The defaults are the paper's."""

    #: Candidates lie this many standard deviations above the mean WTV.
    candidate_sd: float = 1.5
    #: A WTV over this multiple of soft tissue's median makes a candidate too. Moving bone raises
    #: the mean and the standard deviation, and with them the paper's threshold, but not this one.
    candidate_noise: float | None = Field(default=None, gt=1)
    #: Fit the scan's own bolus to each candidate, drop those that do not follow it, and give the
    #: forest 21 more features after the paper's 24. The scan is then read twice, and each
    #: candidate takes two bytes of memory for each time point.
    bolus_features: bool = Field(
        default=False,  # version 0.1.0 stored it under the second name
        validation_alias=AliasChoices("bolus_features", "passage_features"),
    )
    #: With ``bolus_features``: also fit later and longer curves, and give the forest 12 features
    #: of the territory round a voxel. They tell collaterals, and a moving jaw, from the rest.
    territory_features: bool = False
    trees: int = Field(default=100, ge=1)
    depth: int = Field(default=30, ge=1)
    #: The fewest training samples in a leaf. More gives a smaller forest.
    leaf_samples: int = Field(default=1, ge=1)
    #: The number of features that a split chooses from.
    split_features: int = Field(default=4, ge=1, le=24)
    #: The most samples that one tree draws; None for as many as there are.
    tree_samples: int | None = Field(default=None, ge=1)
    #: Give the forest the same features in a form that depends less on the contrast dose.
    relative_features: bool = False
    #: ``balanced`` takes ``sample_share`` of the annotated vessel voxels and as many others;
    #: ``candidates`` takes as many voxels in all, but from the candidates, whatever their label.
    sampling: Literal["balanced", "candidates"] = "balanced"
    sample_share: float = Field(default=0.1, gt=0, le=1)
    #: Up to this many patients (the paper has 19), each is left out alone. More are left out in
    #: groups, or the time would grow with the square of the cohort.
    folds: int = Field(default=20, ge=2)
    #: Trees in each fold's forest; None for as many as in the final one.
    fold_trees: int | None = Field(default=None, ge=1)
    #: How many false vessel voxels a missed one counts as, in choosing the operating point.
    miss_cost: float = Field(default=1.0, gt=0)
    #: Slices thicker than this get their own operating point. There, most vessels fill part of a
    #: voxel, and a cut-off that favours completeness would take them all.
    thick_mm: float | None = Field(default=None, gt=0)
    #: The ``miss_cost`` in those slices; None for the cut-off of highest Dice.
    thick_miss_cost: float | None = Field(default=None, gt=0)
    #: Slices that are thicker, or further apart, than this many mm are refused.
    thickest_mm: float | None = Field(default=None, gt=0)
    #: In slices over 1.5 mm, more motion across them than this (RMS over time, in mm) is refused.
    #: Interpolation cannot undo it, and what it leaves at the skull looks like vessels.
    max_across_mm: float | None = Field(default=None, gt=0)
    #: A component that does not reach 2 mm into the cavity is dropped unless its mean probability
    #: exceeds this. What motion leaves at the skull, the eyes and the jaw is such a close call.
    sure_outside: float | None = Field(default=None, gt=0, lt=1)
    #: Smaller components are dropped: 25 voxels at the paper's spacing.
    smallest_component_mm3: float = Field(default=2.3, ge=0)
    filling_iterations: int = Field(default=10, ge=0)

    def joining(self, base: "VesselSettings") -> "VesselSettings":
        """These settings for trees that join a model's, which share its candidates and features."""
        shared = {"candidate_sd", "candidate_noise", "bolus_features", "relative_features"}
        shared |= {"territory_features", "sure_outside", "max_across_mm", "filling_iterations"}
        # Only candidates have the bolus's features, so other voxels would teach nothing.
        sampling = "candidates" if base.bolus_features else self.sampling
        return self.model_copy(update=base.model_dump(include=shared) | {"sampling": sampling})

    @classmethod
    def preset(cls, name: str) -> "VesselSettings":
        """``paper``, or ``quick`` with a toy forest."""
        return choose("preset", name, {"paper": cls(), "quick": cls(trees=30)})
