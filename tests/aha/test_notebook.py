from pathlib import Path

import nbformat
from nbclient import NotebookClient


def test_the_notebook_runs_and_shows_tables_a_plot_and_plain_progress(tmp_path, monkeypatch):
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/notebook.ipynb", as_version=4)
    for name in ("TMPDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
    _, training, figures, plot, ranking, reasons, features = outputs

    *progress, model = training
    assert {output.get("name") for output in progress} == {"stdout"}
    said = "".join(output.text for output in progress)
    assert "Reading the log" in said and "\x1b" not in said
    assert "<table>" in model.data["text/html"]
    assert "before browsing</th>" in figures[-1].data["text/html"]
    assert "image/png" in plot[-1].data
    assert ranking[-1].data["text/html"].count("<tr>") == 1 + 5
    assert "effect</th>" in reasons[-1].data["text/html"]
    assert "item_id</th>" in features[-1].data["text/html"]
