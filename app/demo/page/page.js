// Shows what the address asks for. As a site should, it ranks only when a list is about to be shown.

import { call } from "./api.js";
import { Card } from "./card.js";
import { byId, element } from "./elements.js";
import { glide } from "./list.js";
import { account } from "./reasons.js";
import { addressOf, readSearch, SORTS } from "./search.js";
import { SUBJECTS } from "./subjects.js";
import { Visit } from "./visit.js";

let catalogue, visit, search;
let opened = null; // { hotel, subject }: the hotel's page that the visitor is on, or has just left
let turn = 0; // an answer that was asked for in an earlier turn is dropped

function go(changes, state = null) {
  history.pushState(state, "", addressOf(search, changes));
  show();
}

function show() {
  search = readSearch(catalogue);
  byId("city").value = search.city.name;
  byId("sort").value = search.sort.id;
  const deed = visit.turnTo(search);
  if (deed) opened = null;
  return search.hotel ? showHotel() : showList(deed);
}

// Resolves to { answer } or { error }, or to null once the visitor has moved on.
async function attempt(request) {
  const started = ++turn;
  const outcome = await request.then((answer) => ({ answer }), (error) => ({ error }));
  if (started !== turn) return null;
  visit.save();
  showTrouble(outcome.error);
  const sent = visit.events.filter(({ sent }) => sent).reverse();
  byId("events").replaceChildren(
    ...sent.map(({ event, label }) => element("li", "", element("code", "", event.action_type), ` ${label}`)),
  );
  return outcome;
}

function showTrouble(error) {
  byId("trouble").hidden = !error;
  byId("error").textContent = error?.message ?? "";
}

async function showList(deed) {
  byId("results").inert = byId("hotel").inert = true;
  const outcome = await attempt(visit.rank(search));
  if (!outcome) return;
  const { answer } = outcome;
  const before = visit.shown;
  if (answer) visit.showRanking(answer);
  else visit.showUnranked(search);

  const { start, stop, page, pages, pinned } = search;
  const ids = visit.shown.slice(start, stop);
  const sponsored = (id) => pinned[id] === visit.shown.indexOf(id) + 1;
  const cards = ids.map((id, index) => {
    const card = new Card(search.find(id), press);
    card.stand(start + index, before.indexOf(id), answer?.items[start + index], sponsored(id));
    return card;
  });
  byId("hotels").replaceChildren(...cards.map(({ node }) => node));
  byId("pages").textContent = `Page ${page} of ${pages}`;
  byId("previous").disabled = page === 1;
  byId("next").disabled = page === pages;
  reveal("results");

  const followed = cards.find(({ hotel }) => hotel === opened?.hotel);
  followed?.node.classList.add("touched");
  followed?.button(opened.subject).focus({ preventScroll: true });
  if (followed) followed.node.scrollIntoView({ block: "nearest" });
  else scrollTo(0, 0);
  glide(byId("hotels"), ids.map((id) => before.indexOf(id) - start));

  byId("leader").hidden = !answer;
  byId("latency").textContent = answer ? `${answer.ms.toFixed(1)} ms` : "–";
  if (!answer) return say(deed, "There is no new ranking, so hotels keep their places or follow in the site’s own order.");
  const first = `${cards[0].hotel.name} is ${start ? `no. ${start + 1}` : "first"}`;
  byId("leader-name").textContent = `Why ${first}`;
  byId("why").replaceChildren(...account(answer.items[start], sponsored(ids[0])));
  const caveat = answer.degraded && "The service could not read this visit, so it ranked without it.";
  say(deed, followed ? moveOf(followed.hotel, before, sponsored) : `${first}.`, caveat);
  opened = null;
}

function moveOf({ id, name }, before, sponsored) {
  const [was, now] = [before, visit.shown].map((order) => order.indexOf(id) + 1);
  if (sponsored(id)) return `${name} is sponsored, so it stays at no. ${now}.`;
  return was && was !== now ? `${name} moved from no. ${was} to no. ${now}.` : `${name} is still no. ${now}.`;
}

function showHotel() {
  const { hotel } = search;
  const subject = SUBJECTS.has(search.subject) ? search.subject : "photos";
  const { deed, contents } = SUBJECTS.get(subject);
  const booked = subject === "clickout" && visit.hasBooked(hotel);
  const card = new Card(hotel, press);
  card.open(subject, contents(hotel, booked, book));
  opened = { hotel, subject };
  byId("details").replaceChildren(card.node);
  byId("leader").hidden = true;
  reveal("hotel");
  card.button(subject).focus({ preventScroll: true });
  byId("hotel").scrollIntoView({ block: "nearest" });
  say(`You ${booked ? "booked" : deed} ${hotel.name}.`, "Go back to see the list ranked again.");
  return attempt(visit.sendEvents());
}

function reveal(view) {
  for (const id of ["results", "hotel"]) Object.assign(byId(id), { hidden: id !== view, inert: false });
}

function say(...sentences) {
  byId("status").textContent = sentences.filter(Boolean).join(" ");
}

function press(hotel, subject) {
  if (subject === "clickout") visit.clickOut(search, hotel);
  else visit.record(search, SUBJECTS.get(subject).action, hotel.id, hotel.name);
  const changes = { hotel: hotel.id, subject };
  if (!search.hotel) return go(changes, "from the list");
  history.replaceState(history.state, "", addressOf(search, changes));
  show();
}

function book() {
  visit.book(search, search.hotel);
  show();
}

async function start() {
  try {
    catalogue = await call("GET", "/demo/catalogue.json");
  } catch (error) {
    return showTrouble(error);
  }
  visit = Visit.resume(catalogue.session_prefix);
  byId("city").replaceChildren(...catalogue.cities.map(({ name }) => new Option(name, name)));
  byId("sort").replaceChildren(...SORTS.map(({ label, id }) => new Option(label, id)));
  byId("city").onchange = ({ target }) => go({ city: target.value, page: 1 });
  byId("sort").onchange = ({ target }) => go({ sort: target.value, page: 1 });
  byId("previous").onclick = () => go({ page: search.page - 1 });
  byId("next").onclick = () => go({ page: search.page + 1 });
  byId("back").onclick = () => (history.state ? history.back() : go({}));
  byId("retry").onclick = onpopstate = show;
  byId("restart").onclick = () => {
    visit = new Visit(catalogue.session_prefix);
    go({ sort: SORTS[0].id, page: 1 });
  };
  show();
}

// The first click of a double click changes the page, so the second would land on something else.
addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
history.scrollRestoration = "manual";
byId("retry").onclick = start;
start();
