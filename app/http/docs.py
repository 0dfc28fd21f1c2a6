"""`/docs`: Swagger UI from a dependency's files, so that it needs no other host."""

from importlib.resources import files

from fastapi import FastAPI, Request, Response

_OURS, _SWAGGER = files("app.http") / "docs_page", files("fastapi_offline") / "static"

# The same in every installation, so they need no key. The page asks for one to read `/openapi.json`.
FILES = {
    "/docs": (_OURS / "index.html", "text/html"),
    "/docs/docs.js": (_OURS / "docs.js", "text/javascript"),
    "/docs/swagger-ui-bundle.js": (_SWAGGER / "swagger-ui-bundle.js", "text/javascript"),
    "/docs/swagger-ui.css": (_SWAGGER / "swagger-ui.css", "text/css"),
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
}


def add_docs(app: FastAPI) -> None:
    contents = {path: (file.read_bytes(), media_type) for path, (file, media_type) in FILES.items()}

    async def serve(request: Request) -> Response:
        content, media_type = contents[request.scope["route"].path]
        return Response(content, headers=_HEADERS, media_type=media_type)

    for path in FILES:
        app.add_api_route(path, serve, include_in_schema=False)
