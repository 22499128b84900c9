"""A study's table for a paper. It needs the package booktabs, and nothing else."""

import pandas as pd

from reid.evaluation.shapes import ScoreName, Scores

TITLES: dict[ScoreName, str] = {"mAP": "mAP", "rank1": "Rank-1"}
SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "×": r"$\times$"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}  # After \\, LaTeX reads these as options.
)


def study_latex(title: str, scores: dict[str, Scores], reference: str) -> str:
    protocols = dict.fromkeys(row["protocol"] for row in scores.values())
    seeds = next(iter(scores.values()))["seeds"]
    caption = (
        f"{title}. Percentages on {', '.join(protocols)}, over {seeds} seed(s), with 95% "
        f"intervals. Gains are paired, against {reference}."
    )
    table = pd.DataFrame(map(_cells, scores.values()), [n.translate(SPECIAL) for n in scores])
    text = table.fillna("").style.to_latex(
        caption=caption.translate(SPECIAL),
        hrules=True,
        position_float="centering",
        column_format="l" + "r" * len(table.columns),
    )
    smaller = r"\footnotesize\setlength{\tabcolsep}{3pt}"
    return text.replace("\\begin{tabular}", f"{smaller}\n\\begin{{tabular}}")


def _cells(row: Scores) -> dict[str, str]:
    cells = {
        title: "{:.1f} {{\\scriptsize [{:.1f}, {:.1f}]}}".format(row[name], *row["intervals"][name])
        for name, title in TITLES.items()
    }
    if "gain" in row:
        gain = "${:+.1f}$ {{\\scriptsize $[{:+.1f}, {:+.1f}]$}}"
        cells["Gain in mAP"] = gain.format(*row["gain"]["mAP"])
    return cells
