"""What an error of redis-py means. Its own text is never passed on: it may quote a command, such as AUTH."""

import re
import ssl

from redis import exceptions
from redis.asyncio.sentinel import MasterNotFoundError

from app.stores.base import NeedsOperatorError, StoreUnavailableError
from app.stores.redis_url import SENTINEL_FORM

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)

_CODE_IN_SCRIPT = re.compile(r": -([A-Z]{3,}) ")  # Redis 6 reports whatever fails inside a script as ERR
_DENIED = re.compile(r"no permissions to run the '([a-z|]+)' command")
_DENIED_IN_SCRIPT = re.compile(r"can't (run this command|access at least one of the keys)|ACL failure")


class ForbiddenError(StoreUnavailableError):
    """Redis is there, and will go on refusing this command."""


def code(error: BaseException) -> str | None:
    """The word with which Redis began its refusal, such as READONLY."""
    cause = _first_cause(error)
    if type(cause) is exceptions.ClusterError:  # redis-py has given up after 16 of these
        return "TRYAGAIN"
    if not isinstance(cause, exceptions.ResponseError):
        return None
    inner = _CODE_IN_SCRIPT.search(str(cause))
    return inner[1] if inner else cause.status_code


def explained(error: BaseException) -> StoreUnavailableError:
    cause = _first_cause(error)
    if code(cause) == "OOM":
        return NeedsOperatorError(
            "Redis's memory is full (OOM), and its maxmemory-policy frees none. Raise its maxmemory."
        )
    if code(cause) == "MISCONF":
        return NeedsOperatorError("Redis cannot write to its disk (MISCONF), which may be full.")
    if isinstance(cause, exceptions.ResponseError):
        kind = ForbiddenError if code(cause) in ("NOPERM", "ERR") else StoreUnavailableError
        return kind(_refusal(cause))
    return StoreUnavailableError(_failure(cause))


def _first_cause(error: BaseException) -> BaseException:
    """The Cluster client wraps errors, and reports any refusal of CLUSTER SLOTS as "not enabled"."""
    while isinstance(earlier := error.__cause__ or error.__context__, FAILURES):
        error = earlier
    return error


def _refusal(error: exceptions.ResponseError) -> str:
    text = str(error)
    if code(error) == "NOPERM" or _DENIED_IN_SCRIPT.search(text):
        command = _DENIED.search(text)
        what = command[1].upper().replace("|", " ") if command else "a command or a key"
        return f"Redis's ACL denies {what} (NOPERM). Give aha's user the rules in docs/stores.md."
    if code(error) in ("MOVED", "CROSSSLOT"):
        return "This Redis is a Cluster: set AHA_REDIS_CLUSTER=true."
    if "cluster support disabled" in text:
        return "This Redis is not a Cluster: unset AHA_REDIS_CLUSTER."
    if text.startswith("unknown command"):
        return f"Redis lacks a command. If this is a Sentinel, write AHA_REDIS_URL as {SENTINEL_FORM}."
    return f"Redis refused the command ({code(error)})."


def _failure(error: BaseException) -> str:
    if isinstance(error, MasterNotFoundError):
        if re.search("AuthenticationError|NoPermissionError", str(error)):
            return "The Sentinels refused aha: check sentinel_username, sentinel_password and their ACL."
        return "No Sentinel knows a live master of that name. Check the hosts and the name in AHA_REDIS_URL."
    if isinstance(error, exceptions.AuthenticationError):
        return "Redis refused the user name or password."
    if code(error) == "TRYAGAIN":
        return "The Cluster is still moving the key (TRYAGAIN)."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"Redis's certificate was not accepted: {error.verify_message}"
    if isinstance(error, TimeoutError | exceptions.TimeoutError):
        return "Redis did not answer in time."
    return f"Redis cannot be reached ({type(error).__name__})."
