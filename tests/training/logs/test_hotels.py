from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aha.inputs import load_hotels
from ranker.errors import AhaError
from ranker.ids import hash_hotel
from ranker.site import Site
from ranker.values import read_value
from tests.training.logs.samples import LOG, write
from training.logs import delimited, read_hotels

HOTELS = 'item_id,properties\n7,Pool|4 Star|pool\n007,"Bed, King| POOL |"\n8,\nunknown,Spa\n7.0,Gym\n'
EXPECTED = {
    hash_hotel("7"): ["4 star", "gym", "pool"],
    hash_hotel("007"): ["bed, king", "pool"],
    hash_hotel("8"): [],
}


def properties(hotels):
    assert hotels.ids.tolist() == sorted(set(hotels.ids))
    assert hotels.names == sorted(set(hotels.names))
    return {
        hotel: [hotels.names[p] for p in hotels.properties[start:stop]]
        for hotel, start, stop in zip(hotels.ids, hotels.starts[:-1], hotels.starts[1:], strict=True)
    }


@pytest.mark.parametrize("block", [1, 1_000])
def test_repeated_hotels_and_properties_merge(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    assert properties(read_hotels(write(tmp_path, HOTELS))) == EXPECTED


def test_properties_may_be_arrays(tmp_path):
    lists = [["Gym", "Pool", "4 Star"], ["Pool", "Bed, King"], None]
    pq.write_table(pa.table({"Item ID": ["7", "007", "8"], "properties": lists}), tmp_path / "hotels.parquet")
    assert properties(read_hotels(tmp_path / "hotels.parquet")) == EXPECTED


@pytest.mark.parametrize("block", [1, 1_000])
def test_any_column_is_read_and_a_repeated_hotel_has_its_last_values(tmp_path, monkeypatch, block):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    text = ",Hotel,Review Score,opened,brand\n0,7,8.5,2020-05-01,Lumen\n1,8,,,\n2,7,9,NULL,\n"
    hotels = read_hotels(write(tmp_path, text), site=Site(columns={"item_id": "hotel"}))
    seven = hotels.ids.tolist().index(hash_hotel("7"))
    expected = {"review score": 9, "opened": read_value(date(2020, 5, 1)), "brand": read_value("lumen")}
    assert {name: values[seven] for name, values in hotels.columns.items()} == expected
    assert all(np.isnan(values[1 - seven]) for values in hotels.columns.values())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["38,712", "59,9", "1.200"], [38.712, 59.9, 1200]),
        (["-38.712", "0.125", "1,200"], [-38.712, 0.125, 1200]),
        (["38,712", "59", "1"], None),
        (["38,712", "59,9", "1.5"], None),
    ],
)
def test_other_values_may_show_a_columns_decimal_mark(tmp_path, written, meant):
    rows = "".join(f"h{i};{value}\n" for i, value in enumerate(written))
    columns = read_hotels(write(tmp_path, f"item_id;lat\n{rows}")).columns
    assert sorted(columns["lat"]) == sorted(meant) if meant else not columns


def test_a_column_that_cannot_be_read_is_left_out_aloud(tmp_path, capsys):
    columns = {
        "item_id": [7],
        "stars": [4.5],
        "photos": [["a", "b"]],
        "opened": ["01/02/2020"],
        "about": ["x" * 999],
    }
    pq.write_table(pa.table(columns), tmp_path / "hotels.parquet")
    assert list(load_hotels(tmp_path / "hotels.parquet").columns) == ["stars", "about"]
    said = capsys.readouterr().err
    assert "hotel.photos" in said and "hotel.opened" in said


def test_rows_that_are_dropped_are_counted_aloud(tmp_path, capsys):
    assert properties(load_hotels(write(tmp_path, HOTELS + ",Spa\n"))) == EXPECTED
    assert "dropped 1: no hotel id" in capsys.readouterr().err


def test_a_log_in_the_folder_is_passed_over(tmp_path):
    write(tmp_path, LOG)
    write(tmp_path, HOTELS, "hotels.csv")
    assert properties(read_hotels(tmp_path)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HOTELS.replace('"', ""), "line 3: 3 fields"),
        ("item_id,properties\n7,\"['Pool', 'Gy\"", "line 2: .* is no list"),
        ("item_id,properties\n", "hotel file is empty"),
        (LOG, "line 1: no column is named item_id"),
        ("search_id,item_id\nq,7\n", "so it is no hotel file"),
        (f"item_id,{','.join(f'c{i}' for i in range(129))}\n", "129 columns .* limit is 128"),
        (f"item_id,{'c' * 65}\n", "over 64 characters"),
    ],
    ids=range(7),
)
def test_a_misread_hotel_file_says_why(tmp_path, text, message):
    with pytest.raises(AhaError, match=message):
        read_hotels(write(tmp_path, text))
