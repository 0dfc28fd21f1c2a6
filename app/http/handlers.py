"""`/events` and `/rank`. Each takes a body and the request's log entry, and returns what is answered."""

from app.ranking import Ranker
from app.recording import Recorder
from ranker.requests.models import Json


async def post_events(recorder: Recorder, body: bytes, entry: Json) -> Json:
    events = recorder.check(body)
    await recorder.record(events)
    entry["events"] = events.number
    if events.without_hotel:
        entry["cause"] = (
            f"No `reference` in {events.without_hotel} of the events. Send the hotel's id in that field."
        )
    return {"accepted": events.number}


async def post_rank(ranker: Ranker, body: bytes, entry: Json) -> Json:
    order, degraded, fault, entry["request_id"] = await ranker.rank(body, entry["request_id"])
    entry["model"], entry["hotels"] = order.model, len(order.items)
    if degraded:
        entry["degraded"] = True
    if fault:
        entry["cause"] = fault
    return {
        "request_id": entry["request_id"],
        "model": order.model,
        "degraded": degraded,
        "items": order.items,
    }
