import ast
import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import nbformat

import recjax
from recjax.training import checkpoints

PROJECT = Path(__file__).parents[2]
NOTEBOOK = PROJECT / "experiments" / "colab.ipynb"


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
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    parameters = {"DATA": str(shop_file), "SETTINGS": {"encoder": tiny, "epochs": 1}}
    parameters["PRETRAINING"] = {"pretrain_epochs": 1, "pretrain_steps": 1}
    *_, highlights, explanation, listed, report, _ = shown_by_cells(parameters)
    assert all("<mark" in each._repr_html_() for each in (highlights, explanation, listed))
    assert report.exists() and list((tmp_path / "recjax-work" / "cache").glob("vectors/*/*"))
    monkeypatch.setattr(recjax.Recommender, "fit", None)
    assert shown_by_cells(parameters)[-3] == listed


def test_the_install_cell_works_with_only_the_archive_beside_a_folder_named_recjax(tmp_path):
    # As on Colab, the dependencies are there already.
    venv.create(tmp_path / "runtime", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "runtime"}))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "recjax" not in path.name and path.name != "__pycache__":
            (packages / path.name).symlink_to(path)
    shutil.copytree(PROJECT / "recjax", tmp_path / "main" / "recjax", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(PROJECT / name, tmp_path / "main")
    (tmp_path / "content" / "recjax").mkdir(parents=True)

    tagged = [cell.source for cell in nbformat.read(NOTEBOOK, 4).cells if cell.metadata.get("tags")]
    program = "\n".join([*tagged, "import recjax; print(recjax.__file__, recjax.generate_shop(9, 9, 30))"])
    # No index may be asked, and pip takes this 0 for "build with the setuptools that is here".
    env = os.environ | {"PYTHONPATH": "", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}

    def cells():
        words = [tmp_path / "runtime" / "bin" / "python", "-c", program]
        return subprocess.run(words, cwd=tmp_path / "content", env=env, capture_output=True, text=True)

    assert "Upload its archive" in cells().stderr
    shutil.make_archive(tmp_path / "content" / "recjax-main", "zip", tmp_path, "main")
    installed = cells()
    assert f"{packages / 'recjax' / '__init__.py'} " in installed.stdout, installed.stderr
