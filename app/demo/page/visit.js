// One visitor, as a site's backend would tell the service of them. It outlives a reload.

import { call, timedRank } from "./api.js";

const DEVICE = matchMedia("(max-width: 640px)").matches ? "mobile" : "desktop";
const COMMISSION = 0.15;
const STORED = "aha-visit-1";

const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

export class Visit {
  events = []; // { label, event, sent }, oldest first
  city = null;
  sort = null;
  shown = []; // the ids on this search's pages so far, in the order on screen
  requestId = undefined; // of the ranking on screen
  stale = true; // the visitor has searched, or been to a hotel's page, since the last ranking

  constructor(sessionPrefix) {
    this.session = sessionPrefix + randomId();
  }

  static resume(sessionPrefix) {
    return Object.assign(new Visit(sessionPrefix), JSON.parse(sessionStorage.getItem(STORED)));
  }

  // Says what changed, if anything did.
  turnTo(search) {
    const { city, sort } = search;
    const moved = city.name !== this.city;
    const sorted = sort.id !== this.sort;
    if (!moved && !sorted) return null;
    this.#update({ city: city.name, sort: sort.id, shown: [], requestId: undefined });
    if (moved) this.record(search, "search for destination", city.name, city.name);
    else this.record(search, "change of sort order", sort.reference, sort.reference);
    return moved ? `You searched ${city.name}.` : `You sorted by ${sort.label.toLowerCase()}.`;
  }

  // The id makes it harmless to send an event twice, and the step keeps a batch in order.
  record(search, action_type, reference, label, more) {
    const step = this.events.length + 1;
    const event = { ...this.#context(search), action_type, reference, event_id: randomId(), step, ...more };
    if (this.events.some((earlier) => earlier.event.event_id === event.event_id)) return;
    this.#update({ events: [...this.events, { label, event, sent: false }], stale: true });
  }

  // Its id names the hotel and the list, so that a repeated click is one clickout.
  clickOut(search, { id, name }) {
    const shown = this.shown.slice(0, search.stop);
    const list = shown.includes(id) ? listOf(shown.map(search.find)) : {};
    const event_id = `clickout-${id}-${this.requestId ?? "unranked"}`;
    this.record(search, "clickout item", id, name, { ...list, request_id: this.requestId, event_id });
  }

  book(search, { id, name, price }) {
    const value = Math.round(100 * COMMISSION * price) / 100;
    this.record(search, "booking", id, `${name}, worth €${value.toFixed(2)}`, { value, event_id: `booking-${id}` });
  }

  hasBooked({ id }) {
    return this.events.some(({ event }) => event.event_id === `booking-${id}`);
  }

  async sendEvents() {
    const batch = this.events.filter(({ sent }) => !sent);
    if (batch.length) await call("POST", "/events", batch.map(({ event }) => event));
    for (const entry of batch) entry.sent = true;
  }

  // Always from the site's own order. Earlier pages stay as they were, and so does this one unless it is stale.
  async rank(search) {
    const seen = this.shown.slice(0, this.stale ? search.start : search.stop);
    await this.sendEvents();
    const { hotels, pinned, stop } = search;
    return timedRank({ ...this.#context(search), ...listOf(hotels), seen, pinned, limit: stop, explain: true });
  }

  showRanking({ items, request_id }) {
    const ids = items.map(({ item_id }) => item_id);
    const later = this.stale ? [] : this.shown.slice(ids.length);
    this.#update({ shown: [...ids, ...later], requestId: request_id, stale: false });
  }

  // Without a ranking, a page that was shown stays as it was, and a new one is in the site's own order.
  showUnranked({ hotels, stop }) {
    const ranked = !this.stale && this.shown.length >= Math.min(stop, hotels.length);
    const shown = [...new Set([...this.shown, ...hotels.map(({ id }) => id)])];
    this.#update({ shown: shown.slice(0, Math.max(stop, this.shown.length)), requestId: undefined, stale: !ranked });
  }

  save() {
    sessionStorage.setItem(STORED, JSON.stringify(this));
  }

  #update(changes) {
    Object.assign(this, changes).save();
  }

  #context({ city, sort }) {
    return { session_id: this.session, city: city.name, device: DEVICE, current_filters: sort.filters };
  }
}

const listOf = (hotels) => ({ impressions: hotels.map(({ id }) => id), prices: hotels.map(({ price }) => price) });
