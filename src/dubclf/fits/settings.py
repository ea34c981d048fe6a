import os
from typing import Annotated, Literal

from pydantic import Field

from dubclf.analysis.aim import Aim, Measure
from dubclf.support.params import Params, Settings, parse

# This environment variable is set for the process that takes over from one in which graphs have failed.
NO_GRAPHS = "DUBCLF_NO_GRAPHS"


class RuntimeSettings(Settings):
    """Where work runs. None of it decides a result, so no stage depends on it."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    engine: Literal["local", "ray"] = "local"
    address: str | None = None
    threads: Annotated[int, Field(ge=1)] | None = None
    store_gb: float = Field(default=5, gt=0)
    graphs: bool = False

    @property
    def allows_graphs(self) -> bool:
        return self.graphs and NO_GRAPHS not in os.environ


def runtime_settings(params: Params) -> RuntimeSettings:
    return parse(RuntimeSettings, params.get("runtime"), "runtime")


class BestSettings(Settings):
    """What goes into models/best. No fit of a model depends on these."""

    stack: bool = False
    guard: bool = False
    baseline: bool = False
    blend: bool = False
    aim: Measure = "macro_f1"
    recall: dict[str, dict[str, Annotated[float, Field(gt=0, le=1)]]] = {}

    @property
    def whole_aim(self) -> Aim:
        return Aim(measure=self.aim, recall={column: shares for column, shares in self.recall.items() if shares})


def best_settings(params: Params) -> BestSettings:
    return parse(BestSettings, params.get("best"), "best")
