from dubclf.support.params import Params, Settings, parse


class BestSettings(Settings):
    """What may become models/best besides an encoder."""

    baseline: bool = False
    blend: bool = False


def best_settings(params: Params) -> BestSettings:
    return parse(BestSettings, params.get("best"), "best")
