"""The report as a server gives it: a page that holds no data, and the views that the page asks for."""

from collections.abc import Mapping
from typing import Any

from recjax.errors import require_choice
from recjax.recommender import Recommender


class Live:
    """One model's report. Making one costs nothing, and threads may share it."""

    def __init__(self, model: Recommender) -> None:
        self._model = model

    def page(self) -> str:
        """The HTML for `GET /`."""
        return "<!doctype html><title>recjax</title>"

    def policy(self) -> str:
        """The page's Content-Security-Policy header."""
        return "default-src 'none'; frame-ancestors 'none'"

    def view(self, name: str, parameters: Mapping[str, str]) -> Any:
        """The answer to `GET /report/NAME?PARAMETERS`, as plain lists and dicts."""
        require_choice("view", name, ["shop"])
        return {"events": len(self._model.reviews)}
