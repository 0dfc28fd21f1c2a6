// An explanation in a visitor's words. Features that say the same thing are added up into one reason.

import { bars, element, percent } from "./elements.js";

const either = (yes, no) => (value) => (value > 0 ? yes : no);
const dearer = (than, unknown) => (value) =>
  value === null ? unknown : value === 0 ? `Same price as ${than}` : `${value > 0 ? "Dearer" : "Cheaper"} than ${than}`;

function fromLastLook(places) {
  if (places === null) return "No hotel here opened yet";
  if (places === 0) return "You opened it last";
  return `Was ${Math.abs(places)} ${places > 0 ? "below" : "above"} the one you opened`;
}

// Feature names, and their wording or a function from the value and the contribution to it.
const WORDINGS = [
  ["position", (place) => `Was no. ${place + 1} on screen`],
  ["position_click_rate places_below", "Its place on screen"],
  ["is_last_touched", either("You opened it last", "Not the last you opened")],
  ["events_since_touch hotels_since_touch item_time_difference",
    (since, push) => (since === null ? "You have not opened it" : `You opened it ${push > 0 ? "recently" : "earlier"}`)],
  ["recent_touches dwell returns hotel_last_action touches_since_change looks_since_click touch_share",
    either("The attention you gave it", "Little attention from you")],
  ["image_views", either("You saw its photos", "Photos not opened")],
  ["rating_views", either("You read its ratings", "Ratings not opened")],
  ["deal_views", either("You compared its deals", "Deals not opened")],
  ["info_views item_searches", either("You looked it up", "Not looked up")],
  ["clickouts", either("You clicked out on it", "No clickout on it")],
  ["clicks_since_click", (since) => (since === null ? "No clickout on it" : "You clicked out on it")],
  ["distance", fromLastLook],
  [`distance_2 distance_from_predicted past_furthest position_to_clicked strides_away untouched_between touched_above
    touched_below position_to_last_clicked`, "Where you were browsing"],
  ["price price_rank price_rank_click_rate city_price_bin cheaper_share price_to_cheapest price_in_spreads",
    "Its price"],
  ["price_to_median", dearer("the list’s median", "Its price")],
  [`price_to_previous price_to_next price_to_cheapest_above price_to_first price_to_above price_to_three_above
    cheaper_above cheaper_above_share places_since_cheaper places_until_cheaper cheaper_between`,
    "Its price beside its neighbours"],
  ["price_to_usual", dearer("usual", "No usual price known")],
  [`price_to_touched price_to_last_touched price_to_clicked price_to_last_clicked apter_between price_gap_to_touched
    price_to_cheapest_touched price_to_dearest_touched price_to_cheapest_clicked price_to_dearest_clicked`,
    (gap) => (gap === null ? "No sign of your budget yet" : "How it fits your budget")],
  ["stars stars_to_list", "Its stars"],
  ["rating rating_to_list", "Its guest rating"],
  ["hotel hotel_click_rate lift lift_rank touch_rate platform_popularity popularity_rank exposure",
    "Its record with other visitors"],
  ["usual_position usual_position_rank position_to_usual", "Where it usually stands"],
  ["properties filter_match", "Its amenities"],
  ["like_last_touched like_touched", "Likeness to others you opened"],
  ["user_hotel_clicks user_clicks_since price_to_user position_to_user", "Your earlier visits"],
];

// These are the same for every hotel listed, so they make poor reasons for an order.
const SHARED = `length city platform device city_click_rate time_difference last_touched_position
  last_listed_position predicted_position path_2 path_3 path_4 path_5 last_action session_events session_seconds
  events_since_listed touched_hotels session_clicks repeat_share same_place sort_order events_since_poi filters
  rising_share user_clicks user_away_seconds price_spread places_below_cursor stride top_click_share run_events
  run_seconds run_clicks seconds_before_run pace events_since_change listed_share looked_first_share`;

export const WORDS = new Map(
  [...WORDINGS, [SHARED, null]].flatMap(([names, words]) => names.split(/\s+/).map((name) => [name, words])),
);

function reasonsOf({ features }) {
  const sums = new Map();
  for (const { name, meaning, value, contribution } of features) {
    const words = WORDS.has(name) ? WORDS.get(name) : meaning;
    const label = typeof words === "function" ? words(value, contribution) : words;
    if (label) sums.set(label, (sums.get(label) ?? 0) + contribution);
  }
  return [...sums].map(([label, push]) => ({ label, push })).sort((a, b) => Math.abs(b.push) - Math.abs(a.push));
}

const sign = (push) => (push < 0 ? "−" : "+");
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function chips(item) {
  return reasonsOf(item)
    .slice(0, 2)
    .map(({ label, push }) => element("li", push < 0 ? "hurts" : "helps", `${sign(push)} ${label}`));
}

export function account(item) {
  const named = reasonsOf(item).slice(0, 5);
  const whole = item.others + sum(item.features.map(({ contribution }) => contribution));
  const reasons = [...named, { label: "Everything else", push: whole - sum(named.map(({ push }) => push)) }];
  const largest = Math.max(...reasons.map(({ push }) => Math.abs(push)));
  const rows = reasons.map(({ label, push }) => ({
    label,
    share: Math.abs(push) / largest,
    figure: sign(push) + Math.abs(push).toFixed(2),
    hurts: push < 0,
  }));
  const { network, lightgbm, xgboost } = item.scores;
  const note = `The forests’ exact contributions, in log-odds. Chance of a click: LightGBM ${percent(lightgbm)},
    XGBoost ${percent(xgboost)}, network ${percent(network)}.`;
  return [bars(rows), element("p", "note", note)];
}
