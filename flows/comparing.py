"""`reid compare`: models rescored on the same, current people."""

import sys
from dataclasses import astuple
from typing import Any

from reid.flows.locking import workspace_lock
from reid.flows.night_workspace import repro
from reid.flows.planning import checked
from reid.report.terminal import gain_text, score_table
from reid.results import scores_of
from reid.retrieval.intervals import paired_gain
from reid.retrieval.scores import evaluate
from reid.settings.loading import read_changes
from reid.tasks import champions, paths
from reid.tasks.rescoring import embed_unseen


def compare_models(models: list[str]) -> tuple[dict[str, Any], str]:
    """Each model's scores and its gain over the first, and the same as text."""
    device = checked(read_changes()).train.device
    names = [champions.uri(int(model)) if model.isdecimal() else model for model in models]
    with workspace_lock():
        repro("split", show=lambda line: print(line, file=sys.stderr))
        tables, left_out = embed_unseen(names, paths.NIGHTLY, device)
    results = [evaluate(table) for table in tables]
    scores = {name: scores_of([result]) for name, result in zip(names, results, strict=True)}
    lines = [
        f"{tables[0].rows.person_id.nunique()} held-out people; {left_out} more left out, because "
        "one of the models has trained on them.",
        score_table(scores),
    ]
    for name, result in zip(names[1:], results[1:], strict=True):
        gain = paired_gain([result], results[:1])["mAP"]
        scores[name]["gain"] = {"mAP": list(astuple(gain))}
        lines.append(f"mAP of {name} against {names[0]}: {gain_text(*astuple(gain))}")
    return scores, "\n\n".join(lines)
