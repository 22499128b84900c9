"""`reid compare`: models rescored on the same, current people."""

import sys
from dataclasses import astuple

from reid.evaluation.intervals import paired_gain
from reid.evaluation.results import scores_of
from reid.evaluation.scores import evaluate
from reid.evaluation.shapes import Scores
from reid.flows.dvc.children import NETWORK_ONLY, take_in_source
from reid.report.terminal import gain_text, score_table
from reid.tracking.rescoring import embed_unseen
from reid.tracking.uris import version_uri
from reid.workspace.checking import checked
from reid.workspace.locking import workspace_lock
from reid.workspace.paths import Workspace


def compare_models(workspace: Workspace, models: list[str]) -> tuple[dict[str, Scores], str]:
    """Each model's scores and its gain over the first, and the same as text."""
    device = checked(workspace).train.device
    names = [version_uri(model) if model.isdecimal() else model for model in models]
    with workspace_lock(workspace):
        take_in_source(workspace.night, NETWORK_ONLY, lambda line: print(line, file=sys.stderr))
        tables, left_out = embed_unseen(names, workspace.night, device)
    results, rows = [evaluate(table) for table in tables], tables[0].rows
    scores = {name: scores_of([result]) for name, result in zip(names, results, strict=True)}
    whose = "gate" if "gate" in set(rows.subset) else "test"
    lines = [
        f"{rows.person_id.nunique()} {whose} people; {left_out} more left out, because one of the "
        "models has trained on them.",
        score_table(scores),
    ]
    for name, result in zip(names[1:], results[1:], strict=True):
        gain = astuple(paired_gain([result], results[:1])["mAP"])
        scores[name]["gain"] = {"mAP": list(gain)}
        lines.append(f"{whose.title()} mAP of {name} against {names[0]}: {gain_text(*gain)}")
    return scores, "\n\n".join(lines)
