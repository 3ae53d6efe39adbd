"""Results as HTML, for notebooks and for the report. Whatever came from a table goes through `escaped`."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

STYLE = """
.recjax { line-height: 1.5; overflow-wrap: anywhere; text-align: left }
.recjax article { border: 1px solid #8884; border-radius: .6rem; padding: .8rem 1rem; margin: .8rem 0 }
.recjax h3 { font-size: 1.05rem; margin: 0 }
.recjax h4 { font-size: .8rem; letter-spacing: .04em; text-transform: uppercase; margin: .9rem 0 0; opacity: .75 }
.recjax p { margin: .2rem 0 }
.recjax small { font-weight: normal; opacity: .75 }
.recjax blockquote { margin: .2rem 0 .6rem; padding: 0 0 0 .8rem; border-left: 3px solid #8884; font-size: .92rem }
.recjax mark { color: inherit; background: #f5c51855; border-radius: .2rem }
.recjax mark.praise { background: #2da44e44 }
.recjax mark.complaint { background: #e5534b44 }
"""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CONTEXT_CHARACTERS = 200
_MOST_RECORDS = 30


def printable(text: str) -> str:
    """`text` without the control characters through which a review or an id could steer a terminal or a page."""
    return _CONTROL.sub("\ufffd", text)


def escaped(text: str) -> str:
    return html.escape(printable(text))


def marked(text: str, spans: Sequence[Sequence[int]], tone: str | None = None) -> str:
    """`text` with its spans highlighted."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    pieces = (escaped(text[start:end]) for start, end in zip(edges, edges[1:], strict=False))
    opening = f'<mark class="{escaped(tone or "")}">'
    return "".join(f"{opening}{piece}</mark>" if place % 2 else piece for place, piece in enumerate(pieces))


def quote(record: Any) -> str:
    """A `Quote`, highlighted inside its review, which is cut at a space some way off on each side."""
    review, start, end = record.review, record.start, record.end
    first = review.find(" ", start - _CONTEXT_CHARACTERS, start) if start > _CONTEXT_CHARACTERS else 0
    last = review.rfind(" ", end, end + _CONTEXT_CHARACTERS) if end + _CONTEXT_CHARACTERS < len(review) else len(review)
    first, last = start if first < 0 else first, max(last, end)
    body = marked(review[first:last], [(start - first, end - first)], record.tone)
    rated = "" if record.rating is None else f", rated {record.rating:g}"
    return (
        f'<blockquote dir="auto">{"…" * (first > 0)}{body}{" …" * (last < len(review))} '
        f"<small>— <bdi>{escaped(record.user)}</bdi>{rated}</small></blockquote>"
    )


def card(record: Any, notes: str) -> str:
    """An item with its `Reasons`. `notes` stand under its name."""
    name = escaped(record.item)
    heading = f"<bdi>{escaped(record.title)}</bdi> <small>{name}</small>" if record.title else name
    parts = [f"<h3>{heading}</h3><p>{escaped(notes)}</p>"]
    backing = {each.rationale: each for each in record.quotes}
    for label, phrases in (("Praised", record.rationales), ("Good to know", record.complaints)):
        parts += [f"<h4>{label}</h4>"] * bool(phrases)
        for phrase in phrases:
            found = backing.get(phrase)
            parts.append(f"<p><b>{escaped(phrase)}</b> <small>{found.support if found else ''}</small></p>")
            parts += [quote(found)] if found else []
    further = [quote(each) for each in record.quotes if each.rationale is None]
    return f"<article>{''.join(parts + ['<h4>Reviewers say</h4>'] * bool(further) + further)}</article>"


def displayed(records: Sequence[Any]) -> str:
    """The first of `records`, for a notebook. The classes keep its MathJax from reading prices as formulas."""
    parts: Iterable[str] = (record.as_html() for record in records[:_MOST_RECORDS])
    more = f"<p>… and {len(records) - _MOST_RECORDS:,} more.</p>" if len(records) > _MOST_RECORDS else ""
    return f'<div class="recjax tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>{"".join(parts)}{more}</div>'
