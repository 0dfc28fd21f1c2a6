import base64
import re
from html.parser import HTMLParser

import pytest

from ranker.schema import Column, Schema, SchemaAction
from tests.made_up import TINY, aha, random_rows, sets, write_csv
from training.evaluation.figures import FEW_USERS
from training.evaluation.report.learnt import schema_section
from training.evaluation.report.verdict import verdict


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += f"{data}\n"


def test_the_report_needs_no_other_file(bundle):
    page = Page(bundle.folder / "report.html")
    assert not page.tags & {"script", "link", "iframe"}
    assert not re.search(r"url\(|@import", page.text)
    sources = [value for name, value in page.attributes if name in ("src", "href")]
    assert len(sources) >= 3
    for source in sources:
        kind, _, data = source.partition(",")
        assert kind == "data:image/svg+xml;base64"
        assert not re.search(rb'href="[^#]', base64.b64decode(data))


def test_the_report_has_the_figures_slices_and_features(bundle):
    text, figures = Page(bundle.folder / "report.html").text, bundle.manifest.validation
    for moment in (figures, figures["before_browsing"]):
        assert all(f"{mrr:.4f} [" in text for mrr in moment["mrr"].values())
    for part in ("Simulated data", "hit rate at 5", "device: mobile", "earlier events: none", "Rows dropped"):
        assert part in text
    assert set(bundle.manifest.features) <= set(text.split("\n"))


def test_a_logs_text_stays_text(tmp_path):
    device, platform = "<script>alert(1)</script>", "<b>&amp;$x^$"
    rows = [one | {"device": device, "platform": platform} for one in random_rows(60, users=8)]
    rows.append(rows[0] | {"action_type": "<u>dance</u>", "step": 99})
    aha("train", write_csv(tmp_path / "log.csv", rows), "--models", tmp_path / "models", *sets(*TINY))
    page = Page(next(tmp_path.glob("models/*/report.html")))
    assert not page.tags & {"script", "b", "u"}
    assert f"device: {device}" in page.text
    assert f"platform: {platform}" in page.text.lower()
    assert FEW_USERS in page.text
    assert "Simulated data" not in page.text


def test_the_report_leads_with_the_verdict_on_its_own_version(bundle):
    lines = [line for line in Page(bundle.folder / "report.html").text.split("\n") if line]
    first = lines[lines.index("Training report") + 1]
    assert first == verdict(bundle.manifest.validation, bundle.version, simulated=True)


def contest(low, high, users=500):
    difference = {"value": (low + high) / 2, "interval": [low, high]}
    figures = {"new": {"value": 0.5}, "live": {"value": 0.5}, "difference": difference}
    return {"goal": "value", "users": users, **figures, "at_click": figures, "before_browsing": figures}


@pytest.mark.parametrize(
    ("gate", "trial", "opening", "ending"),
    [
        (contest(0.1, 0.2), None, "Serve", "clearly ahead of the rule."),
        (contest(-0.1, 0.2), None, "It is safe to try", "ahead of the rule, nor behind."),
        (contest(-0.2, -0.1), None, "Do not serve", "for value it is behind the rule."),
        (contest(0.1, 0.2, users=9), None, "It is too early to say whether to serve", "(9) judged it."),
        (contest(0.1, 0.2), contest(-0.2, -0.1), "Do not serve", "behind the live bundle v1."),
        (contest(0.1, 0.2), contest(-0.1, 0.1), "There is no reason to serve", "v1, nor behind."),
    ],
)
def test_the_verdict(gate, trial, opening, ending):
    figures = {"goal": "value", "gate": {"last_touched": gate}, "trial": trial and trial | {"against": "v1"}}
    sentence = verdict(figures, "20270104-170000-00ff")
    assert sentence.startswith(f"{opening} bundle 20270104-170000-00ff, trained on 4 January 2027: ")
    assert sentence.endswith(ending)


def test_a_simulated_bundle_is_not_advised_for_real_visitors():
    figures = {"goal": "value", "gate": {"last_touched": contest(0.1, 0.2)}}
    assert "2027, to simulated visitors only: " in verdict(figures, "20270104-170000-00ff", simulated=True)


def test_a_sites_names_are_shown_as_text(tmp_path):
    schema = Schema(
        columns=(Column(scope="fields", name="<b>km", kind="number"),),
        actions=(SchemaAction(code=300, name='"><u>wish', about_hotel=True),),
        left_out={"hotel.<script>": "it is empty"},
    )
    (tmp_path / "part.html").write_text(schema_section(schema))
    page = Page(tmp_path / "part.html")
    assert not page.tags & {"script", "b", "u"}
    assert all(
        part in page.text for part in ("fields.<b>km\nnumber", '"><u>wish', "hotel.<script>\nit is empty")
    )
