"""The base of every method's settings."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Preset = Literal["quick", "paper"]


class Settings(BaseModel):
    """Frozen, typed settings that reject unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid")
