from pydantic import Field

from dubclf.support.params import Params, Settings, parse

# A row's twin folds are the bits of one integer.
MAX_FOLDS = 50


class CvSettings(Settings):
    folds: int = Field(default=5, ge=2, le=MAX_FOLDS)
    stratify: bool = False
    stop_fraction: float = Field(default=0.1, gt=0, le=0.5)


def cv_settings(params: Params) -> CvSettings:
    return parse(CvSettings, params.get("cv"), "cv")
