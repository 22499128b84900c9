"""What each method is, for a reader of the report who has not read the manual."""

from reid.evaluation.results import MethodResult

LEARNERS = {
    "sltrl": "through a non-linear map that was trained to rank the right person first (SLTRL)",
    "xqda": "under a subspace and a metric from cross-view quadratic discriminant analysis (XQDA)",
    "kissme": "under a metric from the covariances of matching and of other pairs (KISSME)",
    "euclid": "by plain Euclidean distance, with nothing learnt from labels",
    "itml": "under a metric from information-theoretic metric learning (ITML)",
    "lmnn": "under a metric that keeps other people a margin beyond one's neighbours (LMNN)",
    "pcca": "in a subspace from pairwise constrained component analysis (PCCA)",
    "lfda": "in a subspace from local Fisher discriminant analysis (LFDA)",
}
BRANCHES = {
    "both": "one vector for the whole body, and one for each of {stripes} horizontal stripes",
    "local": "one vector for each of {stripes} horizontal stripes",
}


def sentence(result: MethodResult) -> str:
    params = result.facts["params"]
    if "network.backbone" in params:
        vectors = BRANCHES.get(params["network.branches"], "one vector for the whole body")
        vectors = vectors.format(stripes=params.get("network.stripes"))
        return f"A neural network on the backbone {params['network.backbone']}, with {vectors}."
    if "methods.fuse" in params:
        members = params["methods.fuse"].replace("+", " and ")
        return f"A weighted sum of the distances of {members}, with weights from validation people."
    learner = result.method.removeprefix("lomo_")
    how = LEARNERS.get(learner, f"under the learner {learner}")
    return f"Histograms of colour and texture (LOMO), compared {how}."
