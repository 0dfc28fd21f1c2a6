"""The yardstick for `/events`: a FastAPI route that validates one event and writes it to Redis."""

import os

from fastapi import FastAPI
from pydantic import BaseModel
from redis.asyncio import Redis

app = FastAPI()
redis = Redis.from_url(os.environ.get("AHA_REDIS_URL", "redis://127.0.0.1"))


class Event(BaseModel):
    session_id: str
    action_type: str
    reference: str = ""


@app.post("/events")
async def record(event: Event) -> dict[str, int]:
    await redis.set(f"bare:{event.session_id}", event.reference, ex=86_400)
    return {"accepted": 1}
