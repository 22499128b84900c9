"""`reid forget`: finding all of one person's images, and recording that they stay out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from reid.data.images import SUFFIXES
from reid.data.listing import erase_copies
from reid.data.sources.archives import location_of
from reid.data.times import time_text
from reid.data.tracks import subject_names, track_names
from reid.errors import ReidError
from reid.models.trained_on import FILE, TrainedOn
from reid.people.decisions import REFERENCE_LENGTH, Decision, append_decisions, references
from reid.people.forgotten import id_trace
from reid.people.history import History
from reid.people.identifying import identify
from reid.record.archive import Archive, home_dataset
from reid.record.state import PREFIXED, Record, recorded
from reid.retention.erasing import all_galleries, labels_in, stored_tables, sweep
from reid.search.building import read_gallery
from reid.storage.digests import file_digest
from reid.storage.tables import among
from reid.tracking.store import Store
from reid.tracking.uris import model_folder, version_uri
from reid.workspace.galleries import galleries_of
from reid.workspace.locking import workspace_lock
from reid.workspace.paths import Workspace
from reid.workspace.zones import zone_of


@dataclass(frozen=True)
class Person:
    """rows: all their images, with the labels that the `source` gives.
    ids: for each of their ids, its source and the id there.
    """

    name: str
    rows: pd.DataFrame
    ids: set[tuple[str, str]]

    def description(self, zone: str) -> str:
        rows = self.rows.drop_duplicates("digest")
        words = [f"{self.name}: {len(rows)} images"]
        if tracks := track_names(rows).nunique():
            words.append(f"in {tracks} tracks")
        if cameras := sorted(rows.camera_id.dropna().unique()):
            words.append(f"on the cameras {', '.join(cameras)}")
        if rows.time.notna().any():
            words.append(
                f"from {time_text(rows.time.min(), zone)} to {time_text(rows.time.max(), zone)}"
            )
        return f"{' '.join(words)}, such as {rows.image_id.iloc[0]}"


def forget(
    workspace: Workspace,
    name: str,
    more_galleries: Sequence[Path] = (),
    confirm: Callable[[str], None] = lambda description: None,
) -> str:
    """Returns what was done, and what is left to do, in words. `confirm` may raise, to stop it."""
    archive, dataset = Archive(workspace), home_dataset(workspace)
    with workspace_lock(workspace), archive.lock:
        archive.merge_snapshot(dataset)
        record, history = archive.record(), archive.history()
        paths = sorted({*all_galleries(workspace), *(path.resolve() for path in more_galleries)})
        galleries = {path: read_gallery(path, vectors=False).rows for path in paths}
        rows = _not_replaced(_everything(workspace, record, galleries), record, history)
        person = _find(name, rows, record, history)
        confirm(person.description(zone_of(workspace)))

        images = history.lineage.ancestors(references(person.rows).tolist())
        traces = images | {
            id_trace(place, label)
            for source, label in person.ids
            for place in record.sources.get(source, [source])
        }
        # First, so that if this is stopped midway, the next command finishes it.
        workspace.swept.unlink(missing_ok=True)
        replace(history, lineage=history.lineage.remembering(person.rows)).write(workspace.review)
        decision = Decision("forget", traces=sorted(traces), about=["person"])
        append_decisions(workspace.new_decisions, [decision])
        erase_copies(_copies(archive.cache, images), archive.cache)
        sweep(workspace, dataset.settings.keep_days, paths)

    lines = [f"Removed {person.rows.digest.nunique()} images of {name}, and their vectors."]
    for path, rows in galleries.items():
        if count := references(rows).isin(images).sum():
            lines.append(f"  {path}: {count} rows")
    lines.append(
        "Later runs and galleries of this workspace leave them out. The source is not edited."
    )
    listed = galleries_of(workspace)
    for cause, unreached in (("cannot be found", listed.missing), ("are another's", listed.others)):
        if unreached := [path for path in unreached if path not in paths]:
            lines.append(f"These galleries {cause}, and may hold them. Name each with --gallery:")
            lines += [f"  {path}" for path in unreached]
    if models := _models_that_saw(workspace, images):
        lines.append("These models have trained on them, and cannot forget. Retrain, and delete:")
    else:
        lines.append("No model here has trained on them.")
    return "\n".join([*lines, *(f"  {model}" for model in models)])


def _everything(
    workspace: Workspace, record: Record, galleries: dict[Path, pd.DataFrame]
) -> pd.DataFrame:
    """Each image that is stored anywhere, under its source's lasting name and its labels there.

    `called` is what a user may put before an id to say which source is meant.
    """
    prefixes = record.reading.prefixes
    parts = [record.rows]
    for rows in map(labels_in, stored_tables(workspace)):
        # The source may have lost images since. Only an earlier release's tables have no `source`.
        if rows is not None and (rows := rows[~among(rows.digest, record.rows.digest)]).size:
            parts.append(rows[rows.source.isin(list(record.sources))])
            for source, prefix in prefixes.items():
                own = rows[rows.source.isna() & rows.image_id.str.startswith(prefix)]
                bare = {name: own[name].str.removeprefix(prefix) for name in PREFIXED}
                parts.append(own.assign(source=None, assumed=source, **bare))
    stored = pd.concat(parts).sort_values("source", key=pd.isna, kind="stable")
    stored = stored.drop_duplicates("digest")
    if "assumed" in stored:
        stored = stored.assign(source=stored.source.fillna(stored.assumed))
    parts = [stored.assign(called=stored.source.map(prefixes), ours=True)]
    for rows in galleries.values():
        rows = rows.assign(person_id=rows.given_person, track_id=rows.given_track)
        for place, own in rows.groupby("source"):
            source = record.name_at(location_of(str(place)), own.digest)
            called = prefixes.get(source) or f"{Path(str(place)).name}/"
            parts.append(own.assign(source=source, called=called, ours=source in prefixes))
    everything = recorded(pd.concat(parts)).drop_duplicates("digest", ignore_index=True)
    # Before a video was tracked anew, a track's id was somebody else's. The lineage knows whose.
    names, now = (
        everything.source + track_names(everything),
        among(everything.digest, record.rows.digest),
    )
    outdated = ~now & everything.box.notna() & names.isin(names[now].dropna())
    called = everything.called.astype("str").fillna("")
    return everything.assign(called=called, track_id=everything.track_id.mask(outdated))


def _not_replaced(rows: pd.DataFrame, record: Record, history: History) -> pd.DataFrame:
    """Without earlier crops of today's tracks, which go with the crops that took their place.

    A review that names them would be applied to them, and leave today's tracks unlinked.
    """
    current = set(references(record.rows).tolist())
    replaced = history.lineage.ancestors(current) - current
    return rows[~among(references(rows), replaced)].reset_index(drop=True)


def _find(name: str, rows: pd.DataFrame, record: Record, history: History) -> Person:
    """The workspace's own name for somebody comes before the same id in another source."""
    prefix = rows.source.map(record.reading.prefixes).astype("str")
    prefix = prefix.fillna(rows.called + rows.source + "/")
    full = rows.assign(**{column: prefix + rows[column] for column in PREFIXED})
    people = identify(full.assign(subset=None), history).rows
    subjects, tracks = subject_names(people), track_names(rows)
    readings = [
        (rows.ours | people.person_id.ne(full.person_id)) & (people.person_id == name),
        rows.ours & ((full.person_id == name) | (track_names(full) == name)),
        (rows.called + rows.person_id == name) | (rows.called + tracks == name),
        (rows.person_id == name) | (tracks == name),
    ]
    meant = next((reading for reading in readings if reading.any()), None)
    if meant is None:
        raise ReidError(
            f"Neither the workspace nor its galleries hold a person {name}. Give an id as "
            "`reid check --json` lists it, or a track as CAMERA/TRACK."
        )
    # One image that a reviewer has moved to somebody else is not this person's.
    likeliest = subjects[meant].groupby(subject_names(full)[meant]).agg(lambda x: x.mode().iloc[0])
    if likeliest.nunique() > 1 and readings[0] is not meant:
        choices = ", ".join(sorted(set((rows.called + name)[meant])))
        raise ReidError(f"Several sources have a {name}. Name one of: {choices}.")
    theirs = subjects.isin(likeliest)
    mostly = theirs.groupby(subject_names(full)).transform("mean") > 0.5
    labelled = rows[theirs & mostly & rows.person_id.notna()]
    return Person(name, rows[theirs], set(zip(labelled.source, labelled.person_id, strict=True)))


def _copies(cache: Path, images: set[str]) -> list[Path]:
    """Crops that were cut from frames or video, and images that were unpacked from an archive."""
    files = (f for f in cache.rglob("*") if f.suffix.lower() in SUFFIXES and f.is_file())
    return [file for file in files if file_digest(file)[:REFERENCE_LENGTH] in images]


def _models_that_saw(workspace: Workspace, images: set[str]) -> list[str]:
    def saw(folder: Path) -> bool:
        return not images.isdisjoint(TrainedOn.read(folder).references)

    spaces = (workspace, workspace.night, workspace.study)
    folders = sorted(file.parent for space in spaces for file in space.model("").glob(f"*/{FILE}"))
    names = [str(folder.relative_to(workspace.root)) for folder in folders if saw(folder)]
    store = Store(workspace)
    if not store.exists:
        return names
    from reid.tracking.champions import Registry

    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    versions = {str(v.source): version_uri(v.version) for v in Registry(store).versions()}
    logged = [
        model.model_uri
        for model in store.client.search_logged_models(experiments, max_results=10_000)
    ]
    for uri in dict.fromkeys([*versions, *logged]):
        with model_folder(store, uri) as folder:
            if saw(folder):
                names.append(versions.get(uri, uri))
    return names
