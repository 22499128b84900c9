"""Figures. They use no pyplot, so they need no screen and share no state."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

CURVE_TITLES = {
    "loss": "loss",
    "accuracy": "share of training images classified right",
    "linked": "share of images linked to another camera",
    "active_anchors": "share of anchors with a metric loss",
}
MARKERS = "osD^vP*X<>"


def cmc_figure(curves: Mapping[str, Sequence[float]]) -> Figure:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = _tidy(figure.subplots())
    for number, (method, curve) in enumerate(curves.items()):
        marker = MARKERS[number % len(MARKERS)]
        axes.plot(range(1, len(curve) + 1), curve, marker=marker, markersize=3.5, label=method)
    axes.set(xlabel="rank k", ylabel="queries matched within rank k (%)", xticks=[1, 5, 10, 15, 20])
    axes.set_ylim(0, 101)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def training_figure(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    panels = [
        (m, name) for m, rows in histories.items() for name in CURVE_TITLES if name in rows[0]
    ]
    columns = min(len(panels), 4)
    lines = -(-len(panels) // columns)
    figure = Figure(figsize=(3.2 * columns, 2.7 * lines), layout="constrained")
    for number, (method, name) in enumerate(panels, 1):
        axes, rows = _tidy(figure.add_subplot(lines, columns, number)), histories[method]
        unit = "epoch" if "epoch" in rows[0] else "step"
        axes.plot([r[unit] for r in rows], [r[name] for r in rows], marker="." * (len(rows) < 30))
        axes.set_title(f"{method}\n{CURVE_TITLES[name]}", fontsize=9)
        axes.set_xlabel(unit)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def study_figure(
    title: str, rows: Mapping[str, Mapping[str, Any]], published: Mapping[str, Mapping[str, float]]
) -> Figure:
    """Our scores with their intervals, and the paper's as crosses."""
    figure = Figure(figsize=(10, 1.8 + 0.35 * len(rows)), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2, sharey=True), ("rank1", "mAP"), strict=True):
        for y, (name, scores) in enumerate(rows.items()):
            axes.plot(scores["intervals"][score], [y, y], color="C0")
            axes.plot(scores[score], y, "o", color="C0", label="ours, with its 95% interval")
            if score in published.get(name, {}):
                axes.plot(published[name][score], y, "x", color="C3", label="the paper's")
        _tidy(axes).set_xlabel(f"{score} (%)")
    figure.axes[0].set_yticks(range(len(rows)), list(rows), parse_math=False)
    figure.axes[0].set_ylim(len(rows) - 0.5, -0.5)
    handles = {line.get_label(): line for axes in figure.axes for line in axes.get_lines()}
    named = [line for label, line in handles.items() if not str(label).startswith("_")]
    figure.legend(handles=named, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title, fontsize=10, parse_math=False)
    return figure


def _tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes
