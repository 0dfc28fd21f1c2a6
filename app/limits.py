"""How much of a worker a request may take. Beyond these it is refused at once; docs/api.md has the table."""

MAX_HEAD_BYTES = 64 * 1024  # the request line and headers
MAX_BODY_BYTES = 1024 * 1024
BODY_SECONDS = 10  # from a body's first byte to its last

# For each worker, so that memory stays flat under overload.
MAX_UPLOAD_BYTES = 32 * MAX_BODY_BYTES  # of bodies that are still arriving
PLACE_BYTES = 128 * 1024  # a request in flight takes another place for each of these in its body
MAX_LONG_LISTS = 32  # waiting for the scoring thread
MAX_EXPLANATIONS = 4  # lists waiting for the explaining thread
