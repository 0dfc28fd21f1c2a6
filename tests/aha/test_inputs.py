import json

import pytest

from tests.made_up import TINY, aha, random_rows, sets, write_csv


def renamed(**names):
    return [{names.get(name, name): str(value) for name, value in row.items()} for row in random_rows(4)]


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_columns_that_nearly_have_our_names_are_refused(tmp_path, name):
    rows = renamed(prices="Price", timestamp="time", user_id="visitor_id")
    write_csv(tmp_path / "log.csv", rows)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ran = aha("train", tmp_path / name, "--models", tmp_path / "models")
    assert ran.failed
    assert "Rename 'time' to timestamp, 'Price' to prices, 'visitor_id' to user_id." in ran.err


def test_absent_and_ignored_columns_and_the_hotels_found_are_printed(tmp_path):
    rows = [row | {"price": "9"} for row in renamed(city="place")]
    listed = {hotel for row in rows for hotel in row["impressions"].split("|") if hotel}
    items = write_csv(
        tmp_path / "items.csv", [{"item_id": i, "properties": "Spa"} for i in (min(listed), "x")]
    )
    log = write_csv(tmp_path / "log.csv", rows)
    said = aha("train", log, "--items", items, "--models", tmp_path / "models", *sets(*TINY)).err
    assert "absent columns: event_id, city, current_filters\n" in said
    assert "ignored columns: place, price\n" in said
    assert f"has 1 of the {len(listed)} listed hotels" in said


@pytest.mark.parametrize("command", ["evaluate", "predict"])
@pytest.mark.parametrize(("factor", "far"), [(1, False), (100, True), (0.01, True)])
def test_prices_in_another_unit_are_pointed_out(models, tmp_path, command, factor, far):
    rows = random_rows(4)
    for row in rows:
        row["prices"] = "|".join(f"{int(price) * factor:.2f}" for price in row["prices"].split("|") if price)
    rows[-1]["reference"] = ""
    out = ["--out", tmp_path / "out.csv"] if command == "predict" else []
    ran = aha(command, write_csv(tmp_path / "log.csv", rows), "--models", models, *out)
    assert (ran.failed, "typical price" in ran.err) == (False, far)


@pytest.mark.parametrize(
    ("name", "lists", "fix"),
    [
        ("log.xlsx", "", "Export it as CSV"),
        ("log.csv", '"101,102,103","80,90,70"', "| between"),
        ("log.csv", '"h1,h2,h3",80|90|70', "| between"),
        ("log.csv", "101,102,80,90", "| between"),
    ],
)
def test_a_workbook_or_a_list_with_commas_gets_its_fix(tmp_path, name, lists, fix):
    path = tmp_path / name
    path.write_text(
        "session_id,action_type,reference,impressions,prices\n" + f"s,clickout item,101,{lists}\n" * 9
    )
    assert fix in aha("train", path, "--models", tmp_path / "models").err
