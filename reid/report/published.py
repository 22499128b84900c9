"""Published scores, for the report to set beside ours. All are without re-ranking."""

from typing import NamedTuple

from reid.data.protocol import Protocol

TWO_BRANCH = "Li, Yang and Chen, 2020 (ResNet-50, the paper recipe)"
SLTRL = "Agarwal et al., Table I"


class Published(NamedTuple):
    rank1: float
    mean_ap: float | None
    source: str


PUBLISHED = {
    "viper/": {
        "lomo_sltrl": Published(39.62, None, SLTRL),
        "lomo_xqda": Published(40.0, None, "Liao et al., 2015"),
        "lomo_euclid": Published(13.13, None, SLTRL),
        "lomo_kissme": Published(30.54, None, SLTRL),
        "lomo_itml": Published(23.10, None, SLTRL),
        "lomo_lmnn": Published(27.53, None, SLTRL),
        "lomo_pcca": Published(20.60, None, SLTRL),
        "lomo_lfda": Published(31.90, None, SLTRL),
    },
    "market1501/": {
        "two_branch": Published(93.8, 84.6, TWO_BRANCH),
        "lomo_euclid": Published(26.1, 7.8, "Market-1501's authors"),
    },
    "cuhk03/classic": {"two_branch": Published(90.6, None, TWO_BRANCH)},
}


def published_for(protocol: Protocol) -> dict[str, Published]:
    """Nothing for a part of a dataset, an unofficial copy or validation people."""
    for prefix, figures in PUBLISHED.items():
        if protocol.label.startswith(prefix) and not protocol.name.endswith("-validation"):
            return figures
    return {}
