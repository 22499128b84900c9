"""Keeping other users of the machine out, with a token.

A browser brings it once, in the address that `reid serve` prints, and from then on in a cookie.
A program brings it in the header `Authorization: Bearer`.
"""

import secrets

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response

PAGES = ("/", "/review")
REVIEWER = "reid_reviewer"
COOKIE_SECONDS = 400 * 24 * 3600  # Browsers keep none for longer.
REFUSAL = (
    "This needs the server's token. Open the address that `reid serve` printed. A program sends "
    "the token as Authorization: Bearer TOKEN."
)


def response_instead(request: Request, token: str) -> Response | None:
    """None for a request that may go on."""
    # Cookies ignore the port, so each server on this machine has its own name for the token.
    cookie, is_page = f"reid_token_{request.url.port}", request.url.path in PAGES
    if is_page and _is(request.query_params.get("token", ""), token):
        return _admit(request, cookie, token)
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and _is(given.strip(), token):
        return None
    if _is(request.cookies.get(cookie, ""), token):
        return None
    challenge = {"WWW-Authenticate": "Bearer"}
    if is_page:
        return PlainTextResponse(REFUSAL, 401, challenge)
    return JSONResponse({"error": REFUSAL}, 401, challenge)


def _admit(request: Request, cookie: str, token: str) -> Response:
    """The token leaves the address, so that a search's address can be passed on without it."""
    response = RedirectResponse(request.url.remove_query_params("token"), 303)
    reviewer = request.cookies.get(REVIEWER) or secrets.token_hex(8)
    for name, value in ((cookie, token), (REVIEWER, reviewer)):
        response.set_cookie(name, value, COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


def _is(given: str, token: str) -> bool:
    return bool(given) and secrets.compare_digest(given.encode(), token.encode())
