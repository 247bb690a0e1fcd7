"""Settings of the networks and their training. Defaults are those of Bortsova et al. (2021)."""

from typing import Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt

from neurovasc.settings import Settings

Loss = Literal["cross_entropy", "dice", "focal", "weighted"]
LOSSES: tuple[Loss, ...] = get_args(Loss)
#: The weighted losses of the shared epochs, before the ensemble's members part.
SHARED_LOSS: dict[Loss, float] = {"cross_entropy": 1.0, "dice": 0.3}

Shape = tuple[PositiveInt, PositiveInt, PositiveInt]


class NetworkSettings(Settings):
    """The U-Net that all members of the ensemble share."""

    #: Feature maps on each of the three levels. The paper does not give them.
    filters: Shape = (16, 32, 64)
    #: Unpadded convolutions lose 18 voxels on every side; padded ones lose none.
    padding: Literal["valid", "same"] = "valid"
    batch_norm: bool = True
    #: Give the network each voxel's place in the head frame, as three more channels.
    position: bool = False

    @property
    def margin(self) -> int:
        """Voxels on each side of the input that get no output."""
        return 18 if self.padding == "valid" else 0

    @property
    def channels(self) -> int:
        """Input channels."""
        return 5 if self.position else 2

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether an input of this shape passes both downsamplings without a remainder."""
        return all(n > 2 * self.margin and n % 4 == self.margin % 4 for n in shape)


class TrainingSettings(Settings):
    """The schedule of one network."""

    #: ``(z, y, x)`` voxels of input.
    patch: Shape = (98, 178, 178)
    batch: PositiveInt = 2
    epochs: PositiveInt = 75
    #: Patches in one epoch.
    training_patches: PositiveInt = 750
    validation_patches: PositiveInt = 1000
    optimizer: Literal["adadelta", "adam", "muon"] = "adadelta"
    #: Keras's default for Adadelta, 0.001, barely learns.
    learning_rate: PositiveFloat = 1.0
    #: Warm up over the first 3% of the steps, then fall to zero along a cosine.
    cosine_decay: bool = False
    #: Keep the batch statistics of the starting weights: faster, and steadier on few scans.
    freeze_norm: bool = False
    #: Compute in bfloat16 on a CPU that has it. Weights, losses and predictions stay float32.
    bfloat16: bool = False
    #: The share of patches placed on calcium; the others lie anywhere.
    calcium_share: float = Field(default=0.0, ge=0, le=1)
    #: The weight of a Dice term that is added to each network's own loss. It makes a false speck
    #: in a patch without calcium as costly as a large error elsewhere.
    added_dice: float = Field(default=0.0, ge=0)

    @property
    def steps(self) -> int:
        """Batches in one epoch."""
        return -(-self.training_patches // self.batch)
