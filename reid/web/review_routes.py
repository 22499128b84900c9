"""The JSON behind the review page."""

from typing import Annotated

from fastapi import APIRouter, Cookie, Response
from pydantic import BaseModel

from reid.data.images import as_jpeg, open_image
from reid.people.decisions import Choice
from reid.review.queue import ReviewQueue
from reid.review.shapes import QuestionKind, ReviewState
from reid.web.access import REVIEWER

# Programs have no such cookie, and count as one reviewer.
Reviewer = Annotated[str, Cookie(alias=REVIEWER, pattern="^[0-9a-f]{0,32}$")]


class Answered(BaseModel):
    choice: Choice
    first: str
    second: str
    alone: bool = False


def review_routes(queue: ReviewQueue) -> APIRouter:
    router = APIRouter(prefix="/api/review")

    @router.get("")
    def next_question(kind: QuestionKind = "likely", reviewer: Reviewer = "") -> ReviewState:
        return queue.next_question(kind, reviewer)

    @router.post("/decisions")
    def decide(answer: Answered, reviewer: Reviewer = "") -> dict[str, str]:
        made = queue.decide(answer.choice, answer.first, answer.second, answer.alone, reviewer)
        return {"id": made}

    @router.delete("/decisions/{decision_id}")
    def undo(decision_id: str, reviewer: Reviewer = "") -> dict[str, str]:
        queue.undo(decision_id, reviewer)
        return {"undone": decision_id}

    @router.get("/picture")
    def picture(image: str) -> Response:
        return Response(as_jpeg(open_image(queue.picture(image))), media_type="image/jpeg")

    return router
