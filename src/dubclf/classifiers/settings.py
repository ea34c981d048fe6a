"""The `train` section of params.yaml. Each kind takes from it the keys that it has."""

from typing import Annotated, Literal

from pydantic import Field

from dubclf.support.params import Settings

Rate = Annotated[float, Field(gt=0, le=1)]


class SharedSettings(Settings):
    """The keys that every kind has."""

    seed: int = Field(default=42, ge=0, lt=2**32)
    class_weights: Literal["none", "sqrt", "balanced"] = "none"
    tidy: bool = False


class TrainSettings(SharedSettings):
    """All the keys of `train`, which are those of fine-tuning. docs/params.md explains each."""

    max_len: int = Field(default=128, ge=8)
    pooling: Literal["cls", "mean"] = "cls"
    head_init: Literal["random", "probe"] = "random"
    lr: Rate = 5e-5
    head_lr: Rate | None = None
    batch: int = Field(default=32, ge=1)
    epochs: int = Field(default=10, ge=1)
    min_steps: int = Field(default=0, ge=0)
    patience: Annotated[int, Field(ge=1)] | None = 3
    weight_decay: float = Field(default=0.01, ge=0, le=1)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    clip: Annotated[float, Field(gt=0)] | None = 1.0
    precision: Literal["auto", "fp32"] = "auto"
