"""Keeping other web pages out.

Loopback keeps out other machines, but any page in the user's browser can send requests to it. A
browser says where a request comes from, and pages cannot forge that. Programs do not, and pass.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reid.web.access import PAGES, response_instead

MOST_UPLOAD_BYTES = 32 * 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self.app
        if scope["type"] == "http" and (refusal := _refusal(scope)):
            status, reason = refusal
            app = JSONResponse({"error": reason}, status)
        elif scope["type"] == "http":
            app = response_instead(Request(scope), self.token) or app
        await app(scope, receive, send_with_headers)


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # Another site can point its own name at 127.0.0.1, and would then count as this one.
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return 403, "This server answers only as 127.0.0.1 or localhost."
    from_elsewhere = headers.get("origin", f"http://{host}") != f"http://{host}"
    from_elsewhere |= headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    follows_a_link = scope["method"] == "GET" and scope["path"] in PAGES
    if from_elsewhere and not follows_a_link:
        return 403, "Other web pages may not use this server."
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    if int(headers.get("content-length", 0)) > MOST_UPLOAD_BYTES:
        return 413, f"An upload may be {MOST_UPLOAD_BYTES // 2**20} MiB at most."
    return None
