"""A page in one piece: its markup, with its styles and scripts inline, under a policy that lets nothing else run."""

import base64
import dataclasses
import functools
import hashlib
from importlib import resources
from typing import Any

from recjax.results import rendered


@dataclasses.dataclass(frozen=True)
class Shell:
    """The names of a page's files in `templates`. Only a page that `fetches` may ask its own server for anything."""

    template: str
    styles: tuple[str, ...]
    scripts: tuple[str, ...]
    fetches: bool = False

    def render(self, **values: Any) -> str:
        sources = {"style": _joined(self.styles), "script": _joined(self.scripts)}
        return rendered(self.template, policy=self.policy(), **sources, **values)

    def policy(self) -> str:
        """The Content-Security-Policy. Trusted Types make a browser refuse any string that is given to it as markup."""
        connect = "'self'" if self.fetches else "'none'"
        return (
            f"default-src 'none'; script-src {_digest(self.scripts)}; style-src {_digest(self.styles)}; img-src data:; "
            f"connect-src {connect}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )


def report_shell(source: str) -> Shell:
    """The report, whose data comes from the "file" itself or is "live"."""
    pages = ("overview.js", "lists.js", "customer.js", "item.js", "complaints.js", "quality.js")
    scripts = ("elements.js", f"source-{source}.js", "parts.js", "reviews.js", *pages, "router.js")
    return Shell("report.html", ("theme.css", "report.css"), scripts, fetches=source == "live")


@functools.cache
def _joined(names: tuple[str, ...]) -> str:
    return "\n".join(resources.files("recjax.report").joinpath("templates", name).read_text("utf-8") for name in names)


def _digest(names: tuple[str, ...]) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_joined(names).encode()).digest()).decode()}'"
