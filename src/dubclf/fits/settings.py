from typing import Annotated, Literal

from pydantic import Field

from dubclf.support.params import Params, Settings, parse


class RuntimeSettings(Settings):
    """Where work runs. None of it decides a result, so no stage depends on it."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    engine: Literal["local", "ray"] = "local"
    address: str | None = None
    threads: Annotated[int, Field(ge=1)] | None = None
    store_gb: float = Field(default=5, gt=0)


def runtime_settings(params: Params) -> RuntimeSettings:
    return parse(RuntimeSettings, params.get("runtime"), "runtime")
