// Drawings that stand in for a hotel's photos.

import { copyOf } from "./elements.js";

const OUTDOORS = ["street", "pool", "view"];

export const seedOf = ({ id }) => [...id].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 9973, 0);

export const hueOf = (hotel) => 160 + ((seedOf(hotel) * 89) % 240);

// The first is its cover.
export function photosOf(hotel) {
  const cover = OUTDOORS[seedOf(hotel) % OUTDOORS.length];
  return [cover, "room", ...OUTDOORS.filter((scene) => scene !== cover)].map((scene) => {
    const drawing = copyOf("photo");
    drawing.firstElementChild.setAttribute("href", `#${scene}`);
    drawing.ariaLabel = `Drawing of ${hotel.name}: the ${scene}`;
    return drawing;
  });
}
