// One visit: everything that the visitor does is an event, and every event is followed by a ranking.

import { call, timedRank } from "./api.js";
import { Card } from "./card.js";
import { byId, element } from "./elements.js";
import { arrange } from "./list.js";
import { account } from "./reasons.js";

const LOOKS = {
  photos: ["interaction item image", "opened the photos of"],
  ratings: ["interaction item rating", "read the ratings of"],
  deals: ["interaction item deals", "compared the deals of"],
  clickout: ["clickout item", "clicked out on"],
};
const SORTS = [
  { label: "Site’s order", reference: "our recommendations", filters: [], key: () => 0 },
  { label: "Price", reference: "price only", filters: ["Sort by Price"], key: (hotel) => hotel.price },
  { label: "Rating", reference: "rating only", filters: ["Sort By Rating"], key: (hotel) => -hotel.rating },
  { label: "Distance", reference: "distance only", filters: ["Sort By Distance"], key: (hotel) => hotel.distance },
];
const DEVICE = matchMedia("(max-width: 640px)").matches ? "mobile" : "desktop";

let catalogue, session, requestId;
let cards = []; // in the order on screen
let unsent = []; // events that the service has not confirmed, oldest first
let turn = 0; // an answer that was asked for in an earlier turn is stale
let retry = start;

const randomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
const city = () => catalogue.cities[byId("city").selectedIndex];
const sort = () => SORTS[byId("sort").selectedIndex];
const visit = () => ({ session_id: session, city: city().name, device: DEVICE, current_filters: sort().filters });

// The model reads where each hotel stood beside the one just opened, so it is told the order that the
// visitor saw. Only a new list is in the site's own order.
const onScreen = () => ({
  impressions: cards.map(({ hotel }) => hotel.id),
  prices: cards.map(({ hotel }) => hotel.price),
});

function record(action_type, reference, label, more) {
  // The id makes it harmless to send an event twice, and the step keeps a batch in order.
  const step = byId("events").children.length + unsent.length + 1;
  unsent.push({ label, event: { ...visit(), action_type, reference, event_id: randomId(), step, ...more } });
}

async function sendEvents() {
  const batch = [...unsent];
  if (batch.length) await call("POST", "/events", batch.map(({ event }) => event));
  for (const { event, label } of batch.filter((entry) => unsent.includes(entry))) {
    byId("events").prepend(element("li", "", element("code", "", event.action_type), ` ${label}`));
  }
  unsent = unsent.filter((entry) => !batch.includes(entry));
}

async function rank(deed, touched) {
  const own = ++turn;
  retry = () => rank(deed, touched);
  byId("hotels").ariaBusy = true;
  try {
    await sendEvents();
    if (own !== turn) return;
    const request = { ...visit(), ...onScreen() };
    const ranking = await timedRank(request);
    if (own !== turn) return;
    showRanking(ranking, deed, touched);
    // Explaining is slower, so it follows. The request is the same one, from before the cards moved.
    const explained = await call("POST", "/rank", { ...request, explain: true });
    if (own === turn) showReasons(explained.items);
  } catch (error) {
    if (own === turn) showError(error);
  }
}

function showRanking({ items, request_id, degraded, ms }, deed, touched) {
  const before = cards;
  requestId = request_id;
  cards = items.map(({ item_id }) => before.find(({ hotel }) => hotel.id === item_id));
  cards.forEach((card, place) => card.stand(place, before.indexOf(card), items[place].score));
  arrange(byId("hotels"), cards.map(({ node }) => node), touched?.node);

  const [was, now] = [before, cards].map((order) => order.indexOf(touched) + 1);
  const moved = was === now ? `It stays at no. ${now}.` : `It moved from no. ${was} to no. ${now}.`;
  const outcome = touched ? moved : `${cards[0].hotel.name} is first.`;
  const caveat = degraded ? " The service could not read this visit, so it ranked without it." : "";
  byId("status").textContent = `${deed} ${outcome}${caveat}`;
  byId("latency").textContent = `${ms.toFixed(1)} ms`;
  byId("leader").textContent = `Why ${cards[0].hotel.name} is first`;
  byId("why").replaceChildren();
  byId("trouble").hidden = true;
  byId("hotels").ariaBusy = false;
}

function showReasons(items) {
  const itemOf = ({ hotel }) => items.find(({ item_id }) => item_id === hotel.id);
  if (!items[0].features) return; // a rule ranked, and it has no reasons to give
  for (const card of cards) card.explain(itemOf(card));
  byId("why").replaceChildren(...account(itemOf(cards[0])));
}

function showError({ message }) {
  byId("trouble").hidden = false;
  byId("error").textContent = message;
  byId("hotels").ariaBusy = false;
}

function press(card, subject) {
  const closing = card.open === subject && subject !== "clickout";
  for (const other of cards) {
    other.show(other === card && !closing ? subject : null);
    other.node.classList.toggle("touched", other === card);
  }
  if (closing || !LOOKS[subject]) return;
  const [action, deed] = LOOKS[subject];
  const { id, name } = card.hotel;
  record(action, id, name, subject === "clickout" ? { ...onScreen(), request_id: requestId } : {});
  rank(`You ${deed} ${name}.`, card);
}

function newList(deed) {
  const { key } = sort();
  requestId = undefined;
  cards = city().hotels.toSorted((a, b) => key(a) - key(b)).map((hotel) => new Card(hotel, press));
  cards.forEach((card, place) => card.stand(place, place));
  byId("hotels").replaceChildren(...cards.map(({ node }) => node));
  byId("why").replaceChildren();
  rank(deed);
}

function search() {
  record("search for destination", city().name, city().name);
  newList(`You searched ${city().name}.`);
}

function newVisitor() {
  session = catalogue.session_prefix + randomId();
  unsent = [];
  byId("events").replaceChildren();
  byId("sort").selectedIndex = 0;
  search();
}

async function start() {
  try {
    catalogue = await call("GET", "/demo/catalogue.json");
  } catch (error) {
    return showError(error);
  }
  byId("city").replaceChildren(...catalogue.cities.map(({ name }) => new Option(name)));
  byId("sort").replaceChildren(...SORTS.map(({ label }) => new Option(label)));
  byId("city").onchange = search;
  byId("sort").onchange = () => {
    record("change of sort order", sort().reference, sort().reference);
    newList(`You sorted by ${sort().label.toLowerCase()}, and the ranker took it from there.`);
  };
  byId("restart").onclick = newVisitor;
  newVisitor();
}

byId("retry").onclick = () => retry();
start();
