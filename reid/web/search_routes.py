"""The JSON behind the search page."""

import io
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from reid.data.images import open_image, read_file
from reid.data.times import time_text
from reid.errors import ReidError
from reid.evaluation.calibration import FALSE_MATCH_RATE
from reid.report.terminal import VERDICTS, verdict_note
from reid.search import gallery
from reid.web.following import ServedGallery

MOST_HITS, MOST_QUERY_IMAGES = 500, 32
LARGEST_PICTURE = (384, 768)


class Search(BaseModel):
    """The query is the body's image or images, or an `image_id` or `track` of the gallery."""

    model_config = ConfigDict(extra="forbid")
    image_id: str | None = None
    track: str | None = None
    top: int = Field(10, ge=1, le=MOST_HITS)
    by: gallery.Grouping = "image"
    camera: list[str] = []
    since: str | None = None
    until: str | None = None
    false_match_rate: float = FALSE_MATCH_RATE


def search_routes(served: ServedGallery | None) -> APIRouter:
    router = APIRouter(prefix="/api")

    def current() -> gallery.LoadedGallery:
        if served is None:
            raise ReidError(
                "There is no gallery. Make one with `reid embed`, and start `reid serve` again."
            )
        return served.current

    @router.get("/gallery")
    def describe() -> dict[str, Any]:
        loaded = current()
        return {
            "model": loaded.uri,
            "images": len(loaded),
            "cameras": loaded.cameras,
            "has_times": bool(loaded.table.rows.time.notna().any()),
            "notice": served and served.notice,
        }

    @router.post("/search")
    async def search(request: Request, asked: Annotated[Search, Query()]) -> Response:
        answer = await run_in_threadpool(
            current().search,
            await _query(request, asked),
            top=asked.top,
            by=asked.by,
            cameras=asked.camera,
            since=asked.since or None,
            until=asked.until or None,
            false_match_rate=asked.false_match_rate,
        )
        body: dict[str, Any] = asdict(answer) | {
            "verdict": VERDICTS[answer.match],
            "meaning": verdict_note(answer),
        }
        for hit in body["hits"]:
            hit["when"] = time_text(hit["time"], answer.timezone)
        return JSONResponse(body)

    @router.get("/picture")
    def picture(image_id: str) -> Response:
        return as_jpeg(read_file(current().path_of(image_id)))

    return router


def as_jpeg(file: bytes) -> Response:
    """Whatever its format was, so that every browser shows it, and none takes it for a page."""
    image, buffer = open_image(file), io.BytesIO()
    image.thumbnail(LARGEST_PICTURE)
    image.save(buffer, "JPEG", quality=92)
    return Response(buffer.getvalue(), media_type="image/jpeg")


async def _query(request: Request, asked: Search) -> gallery.Query:
    if asked.image_id is not None:
        return gallery.Stored(asked.image_id)
    if asked.track is not None:
        return gallery.Track(asked.track)
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        # Starlette would keep a large upload in a temporary file, which closing the form removes.
        async with request.form(max_files=MOST_QUERY_IMAGES) as form:
            return [
                await part.read() for _, part in form.multi_items() if not isinstance(part, str)
            ]
    return await request.body()
