"""Whether a table of a benchmark's images is scored as that benchmark's papers score it."""

from reid.data.datasets import DATASETS
from reid.data.features import FeatureTable

# The queries and the gallery images of the benchmarks that have one fixed split.
SIZES = {"market1501": (3368, 15913), "msmt17": (11659, 82161)}
MARKET_NAME = r"(?:^|/)\d{4}_c[1-6]s\d_\d{6}_\d\d"


def departure(table: FeatureTable) -> str | None:
    """A sentence on how it is not the official protocol. None if it is, or is no benchmark's."""
    rows, protocol = table.rows, table.protocol
    sizes = (int((rows.subset == "query").sum()), int((rows.subset == "gallery").sum()))
    name = protocol.dataset.split("-")[0]
    if name not in DATASETS:  # It is from another program.
        name = next((name for name, (queries, _) in SIZES.items() if queries == sizes[0]), "")
        name = name or ("market1501" if rows.image_id.str.contains(MARKET_NAME).any() else "")
    if name not in DATASETS or not (dataset := DATASETS[name]).published:
        return None
    if protocol.name in dataset.protocols and protocol.dataset == name:
        return None
    if name not in SIZES:
        cause = f"it is {protocol.label}, and `dvc repro` gives {name}/{dataset.protocols[0]}"
    elif sizes != SIZES[name]:
        cause = "it has {:,} queries and {:,} gallery images, for {:,} and {:,}".format(
            *sizes, *SIZES[name]
        )
        if (rows.person_id == "-1").any():
            cause += ". The junk images, of person -1, are to be left out"
    elif protocol.rule != "camera":
        cause = "it has no cameras, so matches from the query's own camera count"
    elif protocol.dataset.endswith("-unofficial"):
        cause = "its images differ from the official ones"
    else:
        return None
    return (
        f"This is not {dataset.title}'s protocol, so the scores cannot be compared with published "
        f"ones: {cause}."
    )
