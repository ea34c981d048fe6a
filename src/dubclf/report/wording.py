"""How figures are put into words, the same way in every section."""

from dubclf.analysis.intervals import Estimate


def with_margin(estimate: Estimate) -> str:
    return f"{estimate.value:.3f} ± {estimate.margin:.3f}"


def as_difference(estimate: Estimate) -> str:
    return f"{estimate.value:+.3f} (95% interval {estimate.low:+.3f} to {estimate.high:+.3f})"


def verdict(difference: Estimate, better: str, worse: str, unclear: str) -> str:
    return better if difference.low > 0 else worse if difference.high < 0 else unclear
