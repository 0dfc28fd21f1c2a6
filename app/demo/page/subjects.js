// What a hotel's own page can show, and the event that opening it is.

import { bars, element } from "./elements.js";
import { photosOf, seedOf } from "./photos.js";

const SELLERS = { Roomly: 1, "Pillow & Key": 1.06, Staywell: 1.13 };
const ASPECTS = ["Location", "Rooms", "Service"];

function photos(hotel) {
  return [element("div", "gallery", ...photosOf(hotel))];
}

function ratings(hotel) {
  const rows = ASPECTS.map((label, index) => {
    const mark = hotel.rating + 0.2 * (((seedOf(hotel) + index) % 3) - 1);
    return { label, share: mark / 10, figure: mark.toFixed(1) };
  });
  return [bars(rows), element("p", "note", `Guests mention: ${hotel.amenities.join(", ") || "the quiet"}.`)];
}

function deals({ price }) {
  const dearest = Math.max(...Object.values(SELLERS));
  const rows = Object.entries(SELLERS).map(([label, markup]) => ({
    label,
    share: markup / dearest,
    figure: `€${Math.round(price * markup)}`,
  }));
  return [bars(rows)];
}

function offer({ price }, booked, onBook) {
  if (booked) return ["Booked. The site reports the booking with its commission, so that training can follow either."];
  const book = Object.assign(element("button", "primary book", `Book for €${price}`), { onclick: onBook });
  return [element("p", "", "A real site would now send you on to the seller. This click is what the ranker foresees."), book];
}

export const SUBJECTS = new Map([
  ["photos", { action: "interaction item image", deed: "opened the photos of", contents: photos }],
  ["ratings", { action: "interaction item rating", deed: "read the ratings of", contents: ratings }],
  ["deals", { action: "interaction item deals", deed: "compared the deals of", contents: deals }],
  ["clickout", { deed: "clicked out on", contents: offer }],
]);
