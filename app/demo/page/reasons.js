// A hotel's reasons, as the API words them.

import { bars, element } from "./elements.js";

const sign = (effect) => (effect < 0 ? "−" : "+");

// The most that is for it and the most that is against it.
export function chips({ reasons }) {
  const sides = [reasons.find(({ effect }) => effect > 0), reasons.find(({ effect }) => effect < 0)];
  return reasons
    .filter((reason) => sides.includes(reason))
    .map(({ text, effect }) => element("li", effect < 0 ? "hurts" : "helps", `${sign(effect)} ${text}`));
}

export function account({ reasons }, sponsored) {
  const largest = Math.max(...reasons.map(({ effect }) => Math.abs(effect)));
  const rows = reasons.map(({ text, effect }) => ({
    label: text,
    share: Math.abs(effect) / largest,
    figure: sign(effect) + Math.abs(effect).toFixed(2),
    hurts: effect < 0,
  }));
  const note = rows.length ? "Effects in log-odds, against the search’s other hotels." : "Nothing sets it apart.";
  const pin = sponsored ? "The site sold this place, and sent it as “pinned”. The reasons are for its score. " : "";
  return [bars(rows), element("p", "note", pin + note)];
}
