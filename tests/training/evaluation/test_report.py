import base64
import re
from html.parser import HTMLParser

from tests.made_up import TINY, aha, random_rows, sets, write_csv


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
    rows = [own | {"device": device, "platform": platform} for own in random_rows(60)]
    rows.append(rows[0] | {"action_type": "<u>dance</u>", "step": 99})
    aha("train", write_csv(tmp_path / "log.csv", rows), "--models", tmp_path / "models", *sets(*TINY))
    page = Page(next(tmp_path.glob("models/*/report.html")))
    assert not page.tags & {"script", "b", "u"}
    assert f"device: {device}" in page.text
    assert f"platform: {platform}" in page.text.lower()
    assert "Simulated data" not in page.text
