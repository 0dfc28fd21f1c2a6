"""The page's files, read once and served from memory."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.responses import RedirectResponse

from app.demo.catalogue import read_catalogue

PAGE = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def add_demo(app: FastAPI, catalogue: Path) -> None:
    files = {
        path.name: (path.read_bytes(), TYPES[path.suffix]) for path in PAGE.iterdir() if path.suffix in TYPES
    }
    files["catalogue.json"] = read_catalogue(catalogue).model_dump_json().encode(), "application/json"
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    @router.get("/demo/")
    async def to_page() -> Response:
        return RedirectResponse("/demo")

    @router.get("/demo")
    async def page() -> Response:
        return await file("index.html")

    @router.get("/demo/{name}")
    async def file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        content, media_type = files[name]
        return Response(content, headers=HEADERS, media_type=media_type)

    app.include_router(router)
