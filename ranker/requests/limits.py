"""How much a request may hold. Beyond these it is refused; docs/api.md has the table."""

MAX_BATCH = 1_000  # events in one request
MAX_EXPLAINED_HOTELS = 100  # in a list that asks for explanations
MAX_FILTERS = 200
MAX_HOTEL_BATCH = 10_000  # hotels in one request to the catalogue
MAX_PROPERTIES = 1_000  # of one hotel
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 512
MAX_HOURS_AHEAD = 24  # a later timestamp is no clock's error, but another unit
