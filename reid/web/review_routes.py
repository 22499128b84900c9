"""The JSON behind the review page."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from reid.people.decisions import Verdict
from reid.review.queue import ReviewQueue
from reid.web.search_routes import as_jpeg


class Answered(BaseModel):
    verdict: Verdict
    first: str
    second: str
    alone: bool = False


def review_routes(queue: ReviewQueue) -> APIRouter:
    router = APIRouter(prefix="/api/review")

    @router.get("")
    def next_question(kind: Literal["likely", "doubtful", "mistakes"] = "likely") -> dict[str, Any]:
        return queue.next_question(kind)

    @router.post("/decisions")
    def decide(answered: Answered) -> dict[str, str]:
        return {
            "id": queue.decide(answered.verdict, answered.first, answered.second, answered.alone)
        }

    @router.delete("/decisions/{decision_id}")
    def undo(decision_id: str) -> dict[str, str]:
        queue.undo(decision_id)
        return {"undone": decision_id}

    @router.get("/picture")
    def picture(image: str) -> Response:
        return as_jpeg(queue.picture(image))

    return router
