"""`aha site`"""

import pandas as pd
import pytest

from ranker.site import NO_SITE, Site, read_site
from tests.made_up import aha, random_rows, write_csv
from tests.training.logs.samples import contents
from tests.training.logs.tables import SITE, random_tables, read_tables, renamed, without
from training.logs import read_log


def drafted(folder, *tables):
    paths = [write_csv(folder / f"theirs{i}.csv", rows) for i, rows in enumerate(tables)]
    ran = aha("site", *paths, "--out", folder / "site.toml")
    assert not ran.failed, ran.err
    return read_site(folder / "site.toml"), paths, ran.out


def test_short_names_are_understood_and_outcomes_are_not_learnt(tmp_path):
    rows, _ = random_tables(80)
    names = {"search_id": "searchID", "item_id": "htl_id", "position": "Pos", "clicked": "is_click"}
    theirs = [
        row | {"seconds": 30 * row["clicked"], "booking_ref": "", "shuffled": 0}
        for row in renamed(rows, booked="purchased", value="fee", timestamp="created_at", user_id="visitor")
    ]
    site, paths, _ = drafted(tmp_path, renamed(theirs, **names))
    assert site.learn == SITE.learn
    assert contents(read_log(paths, site=site)) == contents(read_tables(tmp_path, rows))
    assert (
        '# "seconds",  # left out: its values give the outcome away' in (tmp_path / "site.toml").read_text()
    )


def test_trivagos_format_needs_nothing_but_its_further_columns(tmp_path):
    rows = random_rows(20)
    assert drafted(tmp_path, rows)[0] == NO_SITE
    (tmp_path / "site.toml").unlink()
    rows = [row | {"region_id": 7, "km": row["prices"]} for row in rows]
    rows += [rows[-1] | {"action_type": "pin"}, rows[-1] | {"action_type": "map", "reference": "zoom"}]
    learn = {"context": ["region_id"], "fields": ["km"], "categories": ["region_id"]}
    assert drafted(tmp_path, rows)[0] == Site(learn=learn, actions={"pin": "hotel", "map": "other"})


@pytest.mark.parametrize("text", ['a"]\n[actions]\nx = "hotel', "b\\ # \x1b[31m\x7f\u2028é"])
def test_a_users_text_stays_text(tmp_path, text):
    rows, events = random_tables(20)
    rows = [row | {text: 1, f"clicked {text}": 0} for row in without(rows, "clicked", "booked", "value")]
    events.append(events[0] | {"action_type": text})
    folder = tmp_path / text.partition("=")[0]
    folder.mkdir()
    pd.DataFrame(rows).to_parquet(folder / "rows.parquet")
    write_csv(folder / "events.csv", events)
    assert not aha("site", folder, "--out", tmp_path / "site.toml").failed
    site = read_site(tmp_path / "site.toml")
    assert site.learn.context == ("nights", text) and site.actions == {"wishlist": "hotel", text: "hotel"}
    assert (tmp_path / "site.toml").read_text().replace("\n", "").isprintable()


def test_what_cannot_be_guessed_is_left_to_do(tmp_path):
    rows = renamed(without(random_tables(5)[0], "clicked", "booked"), item_id="x")
    out = drafted(tmp_path, rows)[2]
    assert "name the item_id of" in out and "say what a click is" in out


def test_no_file_is_replaced(tmp_path):
    _, paths, _ = drafted(tmp_path, random_rows(4))
    before = paths[0].read_bytes()
    assert "was left as it is" in aha("site", *paths, "--out", paths[0]).err
    assert paths[0].read_bytes() == before
