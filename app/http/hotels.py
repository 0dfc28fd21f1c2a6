"""The routes of the live catalogue."""

from typing import Annotated

from fastapi import FastAPI, Path, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from app.catalogue.hotels import Catalogue
from app.http.openapi import guarded
from app.http.paths import id_in_path
from app.http.refusals import RefusalError
from ranker.requests.hotels import HOTEL_ID
from ranker.requests.limits import MAX_HOTEL_BATCH, MAX_PROPERTIES
from ranker.requests.models import Json

_PathId = Annotated[str, Path(alias="id", description="Percent-encoded.", examples=["h3"])]
_DryRun = Annotated[bool, Query(description="Check the request, and change nothing.")]

_EXAMPLE = {"properties": ["4 Star", "Pool"], "review_score": 8.7, "lat": 38.71, "lon": -9.14}
_ROW: Json = {
    "type": "object",
    "description": "A row of the hotel file. Any further field is one of the hotel's columns.",
    "properties": {
        "item_id": {"type": ["string", "integer"]},
        "properties": {
            "type": ["array", "string", "null"],
            "items": {"type": "string"},
            "maxItems": MAX_PROPERTIES,
        },
    },
    "additionalProperties": {"type": ["number", "boolean", "string", "null"]},
}
_ROWS = {"type": "array", "items": _ROW, "maxItems": MAX_HOTEL_BATCH}


class Hotel(BaseModel):
    """The other fields are its columns, as they were sent."""

    model_config = ConfigDict(extra="allow")

    item_id: str
    properties: list[str]


class AcceptedHotels(BaseModel):
    accepted: int = Field(description="How many hotels the request held.")


def _taking(schema: Json, example: object, *statuses: int) -> Json:
    """Bodies are read by the site file's names, which no model of FastAPI's could describe."""
    arguments = guarded(408, 413, 422, *statuses)
    content = {"application/json": {"schema": schema, "examples": {"hotel": {"value": example}}}}
    arguments["openapi_extra"]["requestBody"] = {"required": True, "content": content}
    return arguments


def add_hotel_routes(app: FastAPI, catalogue: Catalogue) -> None:
    @app.post("/hotels", **_taking(_ROWS, [{"item_id": "h3", **_EXAMPLE}]))
    async def post_hotels(request: Request, dry_run: _DryRun = False) -> AcceptedHotels:
        """Describe several hotels, each as `PUT` does. If one is at fault, none is stored."""
        return AcceptedHotels(accepted=await catalogue.post(await request.body(), dry_run=dry_run))

    @app.put("/hotels/{id:text}", **_taking(_ROW, _EXAMPLE, 404))
    async def put_hotel(request: Request, _id: _PathId, dry_run: _DryRun = False) -> AcceptedHotels:
        """Describe a hotel, in place of all that was known of it. Every replica has it in two seconds."""
        await catalogue.put(id_in_path(request, HOTEL_ID), await request.body(), dry_run=dry_run)
        return AcceptedHotels(accepted=1)

    reading = guarded(404, 422)
    reading["responses"][404]["description"] = "The catalogue does not describe this hotel."

    @app.get("/hotels/{id:text}", response_model=Hotel, **reading)
    async def get_hotel(request: Request, _id: _PathId) -> Json:
        """A hotel as it was last sent. One that only a bundle knows is not found."""
        if hotel := await catalogue.get(id_in_path(request, HOTEL_ID)):
            return hotel
        raise RefusalError(404, "The catalogue does not describe this hotel. Send it with PUT.")

    @app.delete("/hotels/{id:text}", status_code=204, **guarded(404, 422))
    async def delete_hotel(request: Request, _id: _PathId, dry_run: _DryRun = False) -> None:
        """Leave a hotel without details, even if a bundle has some. It can still be ranked."""
        await catalogue.delete(id_in_path(request, HOTEL_ID), dry_run=dry_run)
