"""The one function from lists to features."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ranker.arrays import Array, Bools, Floats, Ints, offsets, spans
from ranker.events import IS_ON_HOTEL, TRIVAGO_ACTIONS, Action, code_of
from ranker.features import (
    aggregates,
    attention,
    bargain,
    impression,
    intent,
    price,
    reputation,
    rhythm,
    scan,
    session,
    site,
    user,
    visit,
)
from ranker.features.arithmetic import fill
from ranker.features.catalogue import FEATURES, Feature
from ranker.features.overlay import as_shown
from ranker.jit import compiled, inner
from ranker.lists import Lists
from ranker.schema import NO_SCHEMA, Schema
from ranker.tables import RARE, Tables, find
from ranker.timestamps import Clock

HISTORY = 30  # events that the network reads
BUILT_IN = len(FEATURES)


class Features(NamedTuple):
    matrix: Floats  # a row per hotel, a column per feature asked for; NaN is missing
    lengths: Ints  # rows per list
    history: Array  # int32 (list, event, 2): hotel code and action of the last events, then zeros
    known: Bools  # per row: was the hotel listed in training?

    def take(self, which: Ints) -> "Features":
        """Those of some of the lists."""
        edges = offsets(self.lengths)
        rows = spans(edges[which], edges[which + 1])
        return Features(self.matrix[rows], self.lengths[which], self.history[which], self.known[rows])


def features_of(schema: Schema) -> dict[str, Feature]:
    """The built-in features, then those that a site's own columns and actions give."""
    return FEATURES | {feature.name: feature for feature in site.site_features(schema, BUILT_IN)}


def columns_of(names: Iterable[str], schema: Schema = NO_SCHEMA) -> Ints:
    features = features_of(schema)
    return np.array([features[name].column for name in names], np.int64)


def compute(lists: Lists, tables: Tables, columns: Ints, clock: Clock) -> Features:
    if lists.catalogue:
        return _with_catalogue(lists, tables, columns, clock)
    lengths = lists.lengths
    rows = sum(lengths.tolist())
    features = Features(
        np.empty((rows, len(columns)), np.float32),
        lengths,
        np.zeros((len(lengths), HISTORY, 2), np.int32),
        np.empty(rows, np.bool_),
    )
    _compute(features, lists, tables, columns, clock == "request")
    return features


def _with_catalogue(lists: Lists, tables: Tables, columns: Ints, clock: Clock) -> Features:
    indices, parts = [], []
    for which, part, its_tables in as_shown(lists, tables):
        indices.append(which)
        parts.append(compute(part, its_tables, columns, clock))
    if len(parts) == 1:
        return parts[0]
    return Features(*map(np.concatenate, zip(*parts, strict=True))).take(np.concatenate(indices).argsort())


@compiled
def _compute(features: Features, lists: Lists, tables: Tables, columns: Ints, request_clock: bool) -> None:
    overall = tables.overall[0]
    path = np.empty(attention.PATH, np.float32)
    sources, first = site.sources_of(lists, tables), 0
    for index, context in enumerate(lists.contexts):
        impressions = lists.impressions[context["hotels_start"] : context["hotels_stop"]]
        prices = lists.prices[context["hotels_start"] : context["hotels_stop"]]
        filters = lists.filters[context["filters_start"] : context["filters_stop"]]
        events = visit.live_events(lists.events[context["events_start"] : context["events_stop"]], context)
        length = len(impressions)
        if not length:
            continue

        last_event = events[-1]["timestamp"] if len(events) else visit.NEVER
        clicks = visit.live_clicks(
            lists.clicks[context["clicks_start"] : context["clicks_stop"]], context, last_event
        )
        now = context["timestamp"] if request_clock else last_event
        numbers = visit.number_hotels(impressions, events, clicks)
        touched, clicked = numbers[length : length + len(events)], numbers[length + len(events) :]
        visit.trace_path(path, touched, length)
        city = find(tables.city_ids, context["city"])
        rows = np.empty(length, np.int64)
        log_prices = np.empty(length, np.float32)
        for i in range(length):
            rows[i] = find(tables.hotel_ids, impressions[i])
            log_prices[i] = math.log1p(prices[i])
        out = np.empty((BUILT_IN + site.row_count(tables), length), np.float32)
        for feature in range(len(out)):
            fill(out[feature], math.nan)

        impression.shown(out, prices)
        impression.hotel(out, rows, tables.hotels)
        impression.context(
            out,
            tables.city_codes[city],
            tables.platform_codes[find(tables.platform_ids, context["platform"])],
            tables.device_codes[find(tables.device_ids, context["device"])],
        )
        session.times(out, events, touched, now, request_clock)
        session.last_touched(out, touched)
        session.movement(out, path)
        session.counts(out, events, touched)
        aggregates.place_rates(out, tables.position_tallies, tables.price_rank_tallies, overall)
        aggregates.id_rates(out, rows, tables.hotel_tallies, tables.city_tallies[city], overall)
        aggregates.city_price_bin(out, log_prices, tables.city_tallies[city], overall)
        attention.distances(out, path)
        attention.progress(out, events, now)
        attention.recency(out, events, touched)
        attention.interest(out, events, touched, now)
        attention.repeats(out, events, touched)
        price.against_list(out, log_prices)
        price.against_neighbours(out, log_prices)
        price.against_usual(out, log_prices, rows, tables.hotel_tallies)
        price.against_touched(out, log_prices, out[attention.EVENTS_SINCE_TOUCH], path)
        price.against_clicked(out, log_prices, events)
        bargain.against_whole_list(out, log_prices)
        bargain.against_above(out, log_prices)
        bargain.reaches(out, log_prices)
        scan.strides(out, float(path[0]))
        scan.gaps(out)
        scan.rivals(out, log_prices, float(path[0]))
        scan.touched_prices(out, log_prices)
        scan.clicked_range(out, log_prices, events)
        rhythm.latest_run(out, events)
        rhythm.fresh_touches(out, events, touched)
        rhythm.shares(out, events, touched)
        reputation.record(out, rows, tables.hotel_tallies, tables.touches, overall)
        reputation.popularity(
            out, impressions, context["platform"], tables.pair_ids, tables.pair_clicks, overall
        )
        reputation.standing(out)
        intent.sort_order(out, events, filters)
        intent.point_of_interest(out, events)
        intent.filter_match(out, rows, tables.properties, tables.property_ids, events, filters)
        intent.similarity(out, rows, tables.properties, tables.hotel_ids, events, touched)
        user.history(out, log_prices, clicks, clicked, context, now)
        if len(sources):
            site.from_columns(out[BUILT_IN:], context, lists, sources, rows, events, clicks, numbers, tables)
        site.from_actions(out, events, touched, tables.action_codes)

        for i in range(length):
            features.known[first + i] = tables.hotel_tallies[rows[i]]["shown"] > 0
            for column in range(len(columns)):
                features.matrix[first + i, column] = out[columns[column], i]
        first += length
        skipped = max(0, len(events) - HISTORY)
        for e in range(skipped, len(events)):
            code = RARE
            if touched[e] != visit.NO_HOTEL:
                code = tables.hotels[find(tables.hotel_ids, events[e]["reference"])]["code"]
            features.history[index, e - skipped, 0] = code
            features.history[index, e - skipped, 1] = _action_number(events[e], tables.action_codes)


@inner
def _action_number(event: Any, known_codes: Ints) -> int:
    """From 1: trivago's actions, then the schema's. One that is new to the bundle passes for a like one."""
    if event["action"] <= TRIVAGO_ACTIONS:
        return int(event["action"])
    for index in range(len(known_codes)):
        if known_codes[index] == code_of(event):
            return TRIVAGO_ACTIONS + 1 + index
    return Action.INFO.value if IS_ON_HOTEL[event["action"]] else Action.POI.value
