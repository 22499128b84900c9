"""Figures. They use no pyplot, so they need no screen and share no state."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL.Image import Image

from reid.evaluation.shapes import HEADLINE, Scores
from reid.storage.files import atomic
from reid.storage.permissions import restrict

CURVE_TITLES = {
    "loss": "loss",
    "accuracy": "share of training images classified right",
    "linked": "share of images linked to another camera",
    "active_anchors": "share of anchors with a metric loss",
}
MARKERS = "osD^vP*X<>"
PEOPLE_A_LINE = 4
# Publishers refuse the Type 3 fonts that Matplotlib would embed.
TRUETYPE: Any = {"pdf.fonttype": 42}


def cmc_figure(curves: Mapping[str, Sequence[float]]) -> Figure:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = _tidy(figure.subplots())
    for number, (method, curve) in enumerate(curves.items()):
        marker = MARKERS[number % len(MARKERS)]
        axes.plot(range(1, len(curve) + 1), curve, marker=marker, markersize=3.5, label=method)
    axes.set(xlabel="rank k", ylabel="queries matched within rank k (%)", xticks=[1, 5, 10, 15, 20])
    axes.set_ylim(top=min(axes.get_ylim()[1], 100.5))
    for label in figure.legend(loc="outside right center", frameon=False).get_texts():
        label.set_parse_math(False)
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
        along = "epoch" if "epoch" in rows[0] else "step"
        axes.plot([r[along] for r in rows], [r[name] for r in rows], marker="." * (len(rows) < 30))
        axes.set_title(f"{method}\n{CURVE_TITLES[name]}", fontsize=9)
        axes.set_xlabel(along)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def study_figure(
    title: str, rows: Mapping[str, Scores], published: Mapping[str, Mapping[str, float]]
) -> Figure:
    """Our scores with their intervals, and the paper's as crosses."""
    figure = Figure(figsize=(10, 1.8 + 0.35 * len(rows)), layout="constrained")
    for axes, score in zip(figure.subplots(1, 2, sharey=True), HEADLINE, strict=True):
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


def maps_figure(
    pictures: Sequence[Image], maps: Sequence[Mapping[str, Sequence[Sequence[float]]]]
) -> Figure:
    """Each picture, and beside it each branch's activation map on top of it."""
    each, people = 1 + len(maps[0]), min(len(pictures), PEOPLE_A_LINE)
    lines = -(-len(pictures) // people)
    figure = Figure(figsize=(1.0 * each * people, 2.2 * lines), layout="constrained")
    cells = iter(figure.subplots(lines, each * people, squeeze=False).flat)
    for picture, branches in zip(pictures, maps, strict=True):
        for name in ["image", *branches]:
            axes = next(cells)
            axes.set_title(name, fontsize=9)
            axes.imshow(picture, extent=(0, 1, 0, 2))
            if name in branches:
                style: Any = {"cmap": "inferno", "alpha": 0.65, "interpolation": "bicubic"}
                axes.imshow(branches[name], extent=(0, 1, 0, 2), vmin=0, vmax=1, **style)
    for axes in figure.axes:
        axes.set_axis_off()
    return figure


def save_figure(figure: Figure, path: Path, closed: int = 0) -> None:
    """`closed` are permissions that the file is not to have."""
    with atomic(path) as partial, rc_context(TRUETYPE):
        figure.savefig(partial, dpi=130)
        restrict([partial], closed)


def save_pdf(figures: Sequence[Figure], path: Path) -> None:
    """A page for each."""
    with atomic(path) as partial, rc_context(TRUETYPE), PdfPages(partial) as pages:
        for figure in figures:
            pages.savefig(figure)


def _tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes
