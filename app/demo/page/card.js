// One hotel in the list, with a drawer for its photos, ratings, deals or reasons.

import { bars, copyOf, element, percent } from "./elements.js";
import { account, chips } from "./reasons.js";

const OUTDOORS = ["street", "pool", "view"];
const SELLERS = { Roomly: 1, "Pillow & Key": 1.06, Staywell: 1.13 };
const ASPECTS = ["Location", "Rooms", "Service"];

function photo(scene, hotel) {
  const drawing = copyOf("photo");
  drawing.firstElementChild.setAttribute("href", `#${scene}`);
  drawing.ariaLabel = `Drawing of ${hotel.name}: the ${scene}`;
  return drawing;
}

export class Card {
  #open = null;
  #explanation = null;

  constructor(hotel, onPress) {
    this.hotel = hotel;
    this.node = copyOf("card");
    this.seed = [...hotel.id].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 9973, 0);
    this.scene = OUTDOORS[this.seed % OUTDOORS.length];
    this.node.style.setProperty("--hue", 160 + ((this.seed * 89) % 240));
    this.#part("cover").append(photo(this.scene, hotel));
    this.#part("name").textContent = hotel.name;
    Object.assign(this.#part("stars"), {
      textContent: "★".repeat(hotel.stars),
      ariaLabel: `${hotel.stars}-star`,
      hidden: !hotel.stars,
    });
    this.#part("rating").textContent = hotel.rating.toFixed(1);
    this.#part("summary").textContent = `${hotel.verdict} · ${hotel.kind} · ${hotel.distance} km to the centre`;
    this.#part("price").textContent = `€${hotel.price}`;
    for (const button of this.node.querySelectorAll("button")) {
      button.ariaLabel = `${button.textContent}: ${hotel.name}`;
      button.addEventListener("click", () => onPress(this, button.value));
    }
  }

  get open() {
    return this.#open;
  }

  // Opens the drawer on one subject, or closes it with null.
  show(subject) {
    this.#open = subject;
    for (const button of this.#part("looks").children) button.ariaExpanded = button.value === subject;
    this.#part("drawer").hidden = !subject;
    this.#part("drawer").replaceChildren(...(subject ? this.#contents(subject) : []));
  }

  stand(place, was, score) {
    const rise = was - place;
    this.#part("place").textContent = place + 1;
    this.#part("move").textContent = rise ? `${rise > 0 ? "▲ up" : "▼ down"} ${Math.abs(rise)}` : "";
    this.#part("move").classList.toggle("up", rise > 0);
    this.#part("chance").textContent = score === undefined ? "" : `${percent(score)} chance of a click`;
    this.explain(null);
  }

  explain(item) {
    this.#explanation = item;
    this.#part("reasons").replaceChildren(...(item ? chips(item) : []));
    if (this.#open === "why") this.show("why");
  }

  #part(name) {
    return this.node.querySelector(`.${name}`);
  }

  #contents(subject) {
    const { hotel } = this;
    switch (subject) {
      case "photos": {
        const scenes = ["room", ...OUTDOORS.filter((scene) => scene !== this.scene)];
        return [element("div", "gallery", ...scenes.map((scene) => photo(scene, hotel)))];
      }
      case "ratings": {
        const rows = ASPECTS.map((label, index) => {
          const mark = hotel.rating + 0.2 * (((this.seed + index) % 3) - 1);
          return { label, share: mark / 10, figure: mark.toFixed(1) };
        });
        return [bars(rows), element("p", "note", `Guests mention: ${hotel.amenities.join(", ") || "the quiet"}.`)];
      }
      case "deals": {
        const dearest = Math.max(...Object.values(SELLERS));
        const rows = Object.entries(SELLERS).map(([label, markup]) => ({
          label,
          share: markup / dearest,
          figure: `€${Math.round(hotel.price * markup)}`,
        }));
        return [bars(rows)];
      }
      case "clickout":
        return ["A real site would now send you on to book. This is the click that the ranker tries to foresee."];
      default:
        return this.#explanation ? account(this.#explanation) : ["No reasons have arrived yet."];
    }
  }
}
