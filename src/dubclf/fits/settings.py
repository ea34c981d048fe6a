import os
from typing import Annotated, Literal

from pydantic import Field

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
