import pytest

from ranker.errors import AhaError
from ranker.site import COORDINATES, OUR_COLUMNS, matches, read_site
from training.logs.layouts import HOTELS, LOG

FAULTS = {
    '[columns]\nitem = "hotel"': "has no key item. Did you mean item_id",
    '[columns]\nhotel = "item_id"': 'Write ours = "yours"',
    '[columns]\nsearch_id = "x"\nsession_id = "X"': "to search_id and session_id",
    "[columns]\nprice = 7": r"columns\.price: write a column's name in quotes",
    '[columns]\nbooked = "won"\n[learn]\nfields = ["Won"]': '"Won", which is an outcome',
    '[learn]\ncontext = ["value"]': '"value", which is an outcome',
    '[learn]\nfields = ["position"]': '"position", the position',
    '[columns]\ncity = "town"\n[learn]\ncontext = ["town"]': "read as city",
    '[learn]\ncontext = ["km"]\nfields = ["KM"]': "as context and as a field",
    '[learn]\nfield = ["km"]': r"learn\.field: there is no such key.*context, fields, categories",
    '[column]\nprice = "x"': "column: there is no such key.*columns, learn, actions",
    '[learn]\nfields = "km"': r"learn\.fields: write a list of names",
    '[actions]\nbuy = "purchase"': "is no action",
    "[columns\n": "is not TOML",
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(AhaError, match=FAULTS[text]):
        read_site(tmp_path / "site.toml")


def test_every_column_of_ours_can_be_renamed():
    assert set(OUR_COLUMNS) - set(COORDINATES) == {
        name for layout in (LOG, *LOG.alternatives, HOTELS) for name in layout.columns
    }


def test_only_a_star_is_special_in_a_pattern():
    assert matches("Size [m2]*", "size [M2] max") and matches("why?*", "why?")
    assert not matches("size [m2]*", "size m") and not matches("why?*", "whys")
