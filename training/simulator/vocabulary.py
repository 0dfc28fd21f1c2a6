"""trivago's names for platforms, properties, filters and sort orders, and how common each is."""

from typing import NamedTuple

DEVICES = {"mobile": 58.7, "desktop": 33.4, "tablet": 8.0}

_SMALL_PLATFORMS = (
    "IN AU TR JP IT FR ES AR CA MY CO NL GR RU PL PT CH CL FI NZ SE AT TH IE BE "
    "ID PH TW PE HU NO DK SG HK RO ZA KR CZ IL EC UY AE RS SK HR BG VN SI AA CN"
)
PLATFORMS = {"BR": 16.5, "US": 10.2, "DE": 6.3, "UK": 5.8, "MX": 5.2} | {
    name: 4.3 * 0.925**rank for rank, name in enumerate(_SMALL_PLATFORMS.split())
}

# From the lowest up, with the guest score that earns each. A hotel has all that it has earned.
RATINGS = {
    "Satisfactory Rating": -0.9,
    "Good Rating": -0.6,
    "Very Good Rating": -0.1,
    "Excellent Rating": 0.7,
}

STARRED_KINDS = {"Hotel": 93, "Resort": 4, "Motel": 2, "Hostal (ES)": 1}
UNSTARRED_KINDS = {
    "House / Apartment": 45,
    "Bed & Breakfast": 25,
    "Serviced Apartment": 15,
    "Guest House": 10,
    "Hostel": 5,
}

AMENITIES = {
    "Shower": 0.8,
    "Television": 0.8,
    "Car Park": 0.75,
    "WiFi (Public Areas)": 0.75,
    "WiFi (Rooms)": 0.7,
    "Non-Smoking Rooms": 0.65,
    "Central Heating": 0.65,
    "Free WiFi (Combined)": 0.6,
    "Hairdryer": 0.55,
    "Desk": 0.55,
    "Air Conditioning": 0.55,
    "Business Hotel": 0.5,
    "Terrace (Hotel)": 0.5,
    "Reception (24/7)": 0.45,
    "Family Friendly": 0.45,
    "Restaurant": 0.45,
    "Laundry Service": 0.4,
    "Fridge": 0.4,
    "Hotel Bar": 0.4,
    "Bathtub": 0.35,
    "Lift": 0.35,
    "Pet Friendly": 0.35,
    "Room Service": 0.3,
    "Wheelchair Accessible": 0.3,
    "Beach": 0.3,
    "Swimming Pool (Combined Filter)": 0.3,
    "Self Catering": 0.3,
    "Bike Rental": 0.25,
    "Gym": 0.2,
    "Airport Shuttle": 0.2,
    "Romantic": 0.15,
    "Balcony": 0.15,
    "Sauna": 0.15,
    "Playground": 0.1,
    "Spa (Wellness Facility)": 0.1,
    "Direct beach access": 0.05,
}

PROPERTIES = [
    *(f"{stars} Star" for stars in range(1, 6)),
    *(f"From {stars} Stars" for stars in range(2, 5)),
    *RATINGS,
    *STARRED_KINDS,
    *UNSTARRED_KINDS,
    *AMENITIES,
]
# A hotel's properties are the bits of one integer. Breakfast comes with the offer, so it can be
# filtered for but is not in the hotel file.
BREAKFAST = "Breakfast Included"
BIT = {name: 1 << bit for bit, name in enumerate([*PROPERTIES, BREAKFAST])}


class Filter(NamedTuple):
    """One control on the page. Using it logs a `filter selection` for each of its names."""

    requires: str
    names: tuple[str, ...]
    use: float


FILTERS = [
    Filter("From 4 Stars", ("5 Star", "4 Star", *STARRED_KINDS), 10),
    Filter("From 3 Stars", ("5 Star", "4 Star", "3 Star", *STARRED_KINDS), 6),
    *(
        Filter(name, (name,), use)
        for name, use in {
            BREAKFAST: 18,
            "Free WiFi (Combined)": 14,
            "Very Good Rating": 9,
            "Excellent Rating": 7,
            "Good Rating": 7,
            "Car Park": 6,
            "Pet Friendly": 5,
            "Air Conditioning": 5,
            "Swimming Pool (Combined Filter)": 5,
            "House / Apartment": 3,
            "Restaurant": 3,
            "Spa (Wellness Facility)": 2,
        }.items()
    ),
]


class Order(NamedTuple):
    """A sort order, the filter that is logged with it, and the weights of its sort key."""

    name: str
    filter: str
    use: float
    recommended: float = 0
    price: float = 0
    distance: float = 0
    rating: float = 0


SORT_BUTTON = "interaction sort button"
ORDERS = [
    Order("our recommendations", "", 3, recommended=1),
    Order("price only", "Sort by Price", 42, price=1),
    Order("price and recommended", "Best Value", 28, recommended=1, price=4),
    Order("distance only", "Sort By Distance", 9, distance=1),
    Order("distance and recommended", "Focus on Distance", 6, recommended=1, distance=2),
    Order("rating only", "Sort By Rating", 5, rating=1),
    Order("rating and recommended", "Focus on Rating", 7, recommended=1, rating=2),
]
NEAR_A_PLACE = 4  # the order that searching for a point of interest brings

# Each city has these points of interest, at these coordinates. The first is its centre.
PLACES = {
    "Old Town": 0j,
    "Station": 0.7 + 0.3j,
    "Park": -0.5 + 0.9j,
    "Museum": -0.6 - 0.5j,
    "Airport": 2 - 2j,
}
