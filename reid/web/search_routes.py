"""The JSON behind the search page."""

from typing import Annotated, Any, Literal, TypedDict

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from reid.data.images import as_jpeg, open_image, read_file
from reid.data.tracks import FIRST_DATE
from reid.errors import ReidError
from reid.evaluation.calibration import FALSE_MATCH_RATE
from reid.report.search_export import as_csv, as_html
from reid.report.search_text import answer_json
from reid.search.gallery import LoadedGallery
from reid.search.options import Grouping, Stored, Track
from reid.web.queries import Queries
from reid.web.served_gallery import ServedGallery

MOST_HITS, MOST_QUERY_IMAGES = 500, 32


class Search(BaseModel):
    """`SearchOptions`, as an address spells them.

    The query is an `image_id` or a `track` of the gallery, a `query` from POST /api/queries, or
    else the body's image or images.
    """

    model_config = ConfigDict(extra="forbid")
    image_id: str | None = None
    track: str | None = None
    query: str | None = None
    format: Literal["json", "csv", "html"] = "json"
    top: int = Field(10, ge=1, le=MOST_HITS)
    by: Grouping = "image"
    camera: list[str] = []
    since: str | None = None
    until: str | None = None
    false_match_rate: float = FALSE_MATCH_RATE
    timeline: bool = False
    accept: list[str] = []
    strike: list[str] = []
    box: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"image_id", "track", "query", "format"})
        given["cameras"] = given.pop("camera")
        return {name: value for name, value in given.items() if value != ""}


class GalleryDescription(TypedDict):
    model: str
    images: int
    cameras: list[str]
    has_times: bool
    has_dates: bool
    timezone: str
    notice: str | None


def search_routes(served: ServedGallery | None) -> APIRouter:
    router, queries = APIRouter(prefix="/api"), Queries()

    def current() -> LoadedGallery:
        if served is None:
            raise ReidError(
                "There is no gallery. Make one with `reid embed`, and start `reid serve` again."
            )
        return served.current

    @router.get("/gallery")
    def describe() -> GalleryDescription:
        loaded = current()
        times = loaded.table.rows.time
        return {
            "model": loaded.uri,
            "images": len(loaded),
            "cameras": loaded.cameras,
            "has_times": bool(times.notna().any()),
            "has_dates": bool((times > FIRST_DATE).any()),
            "timezone": loaded.timezone,
            "notice": served.notice if served else None,
        }

    @router.post("/queries")
    async def keep_query(request: Request) -> dict[str, str]:
        return {"query": queries.add(await _uploads(request))}

    @router.get("/queries/{name}")
    def query_picture(name: str) -> Response:
        """The first, at its own size, so that a box can be drawn on it."""
        image = open_image(queries.files(name)[0])
        return Response(as_jpeg(image, image.size), media_type="image/jpeg")

    @router.api_route("/search", methods=["GET", "POST"])
    async def search(request: Request, asked: Annotated[Search, Query()]) -> Response:
        query: list[bytes] | Stored | Track
        if asked.image_id is not None:
            query = Stored(asked.image_id)
        elif asked.track is not None:
            query = Track(asked.track)
        else:
            query = queries.files(asked.query) if asked.query else await _uploads(request)
        return await run_in_threadpool(_respond, current(), query, asked)

    @router.get("/picture")
    def picture(image_id: str) -> Response:
        image = open_image(read_file(current().path_of(image_id)))
        return Response(as_jpeg(image), media_type="image/jpeg")

    return router


def _respond(
    gallery: LoadedGallery, query: list[bytes] | Stored | Track, asked: Search
) -> Response:
    answer = gallery.search(query, **asked.options)
    if asked.format == "json":
        return JSONResponse(answer_json(answer))
    if asked.format == "csv":
        text = as_csv([answer])
    else:
        text = as_html([answer], query[:1] if isinstance(query, list) else None)
    headers = {"Content-Disposition": f'attachment; filename="search.{asked.format}"'}
    return Response(text, headers=headers, media_type=f"text/{asked.format}")


async def _uploads(request: Request) -> list[bytes]:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return [await request.body()]
    # Starlette would keep a large upload in a temporary file, which closing the form removes.
    async with request.form(max_files=MOST_QUERY_IMAGES) as form:
        files = [await part.read() for _, part in form.multi_items() if not isinstance(part, str)]
    if not files:
        raise ReidError("A query needs at least one image.")
    return files
