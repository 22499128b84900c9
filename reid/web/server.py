"""The server: its pages and routes, on loopback."""

import socket
import sys
import threading
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from reid.errors import ReidError
from reid.record.archive import Archive
from reid.review.queue import ReviewQueue
from reid.search.own_gallery import own_gallery, wanted_model
from reid.search.query_pictures import WholeFrameError
from reid.web.guard import Guard
from reid.web.review_routes import review_routes
from reid.web.search_routes import search_routes
from reid.web.served_gallery import ServedGallery
from reid.workspace.galleries import galleries_of
from reid.workspace.paths import Workspace
from reid.workspace.token import new_token, token_of

HOST = "127.0.0.1"
STATIC = Path(__file__).with_name("static")


def serve(workspace: Workspace, gallery: Path | None, port: int, device: str) -> None:
    """Until stopped. Without a gallery there is only the review page."""
    if gallery is None and Archive(workspace).state and wanted_model(workspace):
        gallery = own_gallery(workspace, device)
    elif gallery is None:
        made = galleries_of(workspace).present
        gallery = max(made, key=lambda path: path.stat().st_mtime, default=None)
    if gallery is None and not workspace.params.exists():
        raise ReidError("There is nothing to serve here. Name a --gallery, or go to a workspace.")
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ReidError(
            f"Port {port} cannot be used ({error.strerror}). Name another --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stopping, served = threading.Event(), None
    token = token_of(workspace) if workspace.params.exists() else new_token()
    if gallery:
        served = ServedGallery(workspace, gallery.resolve(), device)
        threading.Thread(target=served.follow, args=(stopping,), daemon=True).start()
        sys.stdout.write(f"Search {gallery.name}: http://{HOST}:{port}/?token={token}\n")
    sys.stdout.write(f"Review: http://{HOST}:{port}/review?token={token}\nStop with Ctrl-C.\n")
    sys.stdout.flush()
    app = application(served, ReviewQueue(workspace), token)
    config = uvicorn.Config(app, log_level="warning")
    try:
        uvicorn.Server(config).run([listener])
    finally:
        stopping.set()


def application(served: ServedGallery | None, queue: ReviewQueue, token: str) -> Guard:
    # FastAPI's own pages of documentation would load their scripts from outside.
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.include_router(search_routes(served))
    app.include_router(review_routes(queue))
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/")
    def search_page() -> FileResponse:
        return FileResponse(STATIC / "search.html")

    @app.get("/review")
    def review_page() -> FileResponse:
        return FileResponse(STATIC / "review.html")

    @app.exception_handler(ReidError)
    def refuse(request: Request, error: ReidError) -> JSONResponse:
        message = str(error)
        if message.startswith(("it ", "there ")):  # What is wrong with an image, as a clause.
            message = f"The picture cannot be read: {message}."
        needs_box = isinstance(error, WholeFrameError)
        return JSONResponse({"error": message, "needs_box": needs_box}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse_values(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = [f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()]
        return JSONResponse({"error": " ".join(faults)}, 400)

    return Guard(app, token)
