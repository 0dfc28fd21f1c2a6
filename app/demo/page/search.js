// What the address asks for: a city, a sort, a page of the results, and perhaps one hotel's page.

export const PAGE_SIZE = 6;
const SPONSORED_PLACE = 3;

export const SORTS = [
  { id: "site", label: "Site’s order", reference: "our recommendations", filters: [], key: () => 0 },
  { id: "price", label: "Price", reference: "price only", filters: ["Sort by Price"], key: (hotel) => hotel.price },
  { id: "rating", label: "Rating", reference: "rating only", filters: ["Sort By Rating"], key: (hotel) => -hotel.rating },
  { id: "distance", label: "Distance", reference: "distance only", filters: ["Sort By Distance"], key: (hotel) => hotel.distance },
];

export function readSearch({ cities }) {
  const asked = new URLSearchParams(location.search);
  const city = cities.find(({ name }) => name === asked.get("city")) ?? cities[0];
  const sort = SORTS.find(({ id }) => id === asked.get("sort")) ?? SORTS[0];
  const pages = Math.ceil(city.hotels.length / PAGE_SIZE);
  const page = Math.min(Math.max(parseInt(asked.get("page")) || 1, 1), pages);
  return {
    city,
    sort,
    page,
    pages,
    start: (page - 1) * PAGE_SIZE,
    stop: page * PAGE_SIZE,
    hotels: city.hotels.toSorted((a, b) => sort.key(a) - sort.key(b)), // the site's own order
    pinned: { [city.hotels.at(-1).id]: SPONSORED_PLACE },
    hotel: city.hotels.find(({ id }) => id === asked.get("hotel")),
    subject: asked.get("subject"),
    find: (wanted) => city.hotels.find(({ id }) => id === wanted),
  };
}

// The address of this search's list, with some of its parts changed or added.
export const addressOf = ({ city, sort, page }, changes) =>
  `/demo?${new URLSearchParams({ city: city.name, sort: sort.id, page, ...changes })}`;
