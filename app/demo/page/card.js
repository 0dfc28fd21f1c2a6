// One hotel: in the list with its reasons, or at the head of its own page.

import { copyOf, percent } from "./elements.js";
import { hueOf, photosOf } from "./photos.js";
import { account, chips } from "./reasons.js";

export class Card {
  constructor(hotel, onPress) {
    this.hotel = hotel;
    this.node = copyOf("card");
    this.node.style.setProperty("--hue", hueOf(hotel));
    this.#part("cover").append(photosOf(hotel)[0]);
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
      button.onclick = () => (button.value === "why" ? this.#toggleReasons() : onPress(hotel, button.value));
    }
  }

  // Places are from 0, and `was` is negative for a hotel that is new on screen. Without a ranking there is no `item`.
  stand(place, was, item, sponsored) {
    const rise = was < 0 ? 0 : was - place;
    Object.assign(this.#part("place"), { textContent: place + 1, hidden: false });
    this.#part("move").textContent = rise ? `${rise > 0 ? "▲ up" : "▼ down"} ${Math.abs(rise)}` : "";
    this.#part("move").classList.toggle("up", rise > 0);
    this.#part("sponsored").hidden = !sponsored;
    if (!item) return;
    this.#part("chance").textContent = `${percent(item.score)} chance of a click`;
    this.#part("reasons").replaceChildren(...chips(item));
    this.#part("drawer").replaceChildren(...account(item, sponsored));
    this.button("why").hidden = false;
  }

  open(subject, contents) {
    this.button(subject).ariaPressed = true;
    this.#part("drawer").replaceChildren(...contents);
    this.#part("drawer").hidden = false;
  }

  button(subject) {
    return this.node.querySelector(`button[value="${subject}"]`);
  }

  #toggleReasons() {
    const opening = this.#part("drawer").hidden;
    this.#part("drawer").hidden = !opening;
    this.button("why").ariaExpanded = opening;
  }

  #part(name) {
    return this.node.querySelector(`.${name}`);
  }
}
