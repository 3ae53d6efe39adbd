import ast
from pathlib import Path

import nbformat

import recjax

NOTEBOOK = Path(__file__).parents[2] / "experiments" / "colab.ipynb"


def shown_by_cells(parameters):
    """Runs the cells as a notebook does, and returns the value that each ends with."""
    notebook, names, shown = nbformat.read(NOTEBOOK, 4), {}, []
    nbformat.validate(notebook)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        tree = ast.parse(cell.source)
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.parse("None").body[0].value
        exec(compile(tree, cell.id, "exec"), names)
        shown.append(eval(compile(ast.Expression(last), cell.id, "eval"), names))
        names |= parameters if "parameters" in cell.metadata.get("tags", []) else {}
    return shown


def test_the_cells_run_and_a_later_runtime_trains_nothing_again(shop_file, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECJAX_CACHE", "replaced by the notebook")
    parameters = {"DATA": str(shop_file), "SETTINGS": {"encoder": tiny, "epochs": 1}}
    parameters["PRETRAINING"] = {"pretrain_epochs": 1, "pretrain_steps": 1}
    *_, highlights, explanation, listed, report = shown_by_cells(parameters)
    assert all("<mark" in each._repr_html_() for each in (highlights, explanation, listed))
    assert report.exists() and list((tmp_path / "recjax-work" / "cache").glob("vectors/*/*"))
    monkeypatch.setattr(recjax.Recommender, "fit", None)
    assert shown_by_cells(parameters)[-2] == listed
