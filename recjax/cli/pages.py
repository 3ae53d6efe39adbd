"""The verbs that write pages: the report, and a study's sheets."""

from pathlib import Path

import recjax
from recjax.cli.options import (
    BLOCK,
    LENGTH,
    METHODS,
    MODEL,
    MODEL_DIR,
    K,
    load,
    named,
)
from recjax.cli.verb import COLUMNS, JSON, SEED, Arguments, Flag
from recjax.io.files import require_output_file
from recjax.progress import log
from recjax.report import tables


def report(arguments: Arguments) -> None:
    """Write one HTML file in which to browse customers, items, complaints and the model's scores."""
    require_output_file(Path(arguments.out).expanduser(), ".html")
    options = arguments.given("user", "users", "k", "most_users", "most_items")
    recjax.write_report(load(arguments), arguments.out, columns=arguments.columns, **options)
    log.info("Wrote %s. It holds review text and user ids.", arguments.out)


def study(arguments: Arguments) -> None:
    """Write blind, shuffled sheets on which people score highlights."""
    options = arguments.given("reviews", "methods", "length", "seed")
    recjax.write_study(load(arguments), arguments.out, arguments.data, columns=arguments.columns, **options)
    log.info("Give each person sheet.html or sheet.csv from %s, and keep key.json from them.", arguments.out)


def study_results(arguments: Arguments) -> None:
    """Score the filled sheets of a study: means, distributions and agreement."""
    from recjax.report.study import write_study_results

    scores = recjax.score_study(arguments.study, arguments.sheets)
    write_study_results(arguments.study, scores)
    arguments.show(scores, tables.study_table(scores))


VERBS = [
    named(
        report,
        *MODEL,
        Flag("out", "The .html file to write.", required=True),
        Flag("user", "One user to show. The report opens on that page."),
        Flag("users", "A table with the users to show. Default: all of a small shop, and a range of a large one."),
        K._replace(help="How long a list is. Default: 5.", default=None),
        Flag("most_users", "How many users to show, from the most active to the least. Default: all, or 200.", int),
        Flag("most_items", "How many of the most reviewed items get a full page. Default: all, or 200.", int),
        BLOCK,
        *COLUMNS,
    ),
    named(
        study,
        MODEL_DIR,
        Flag("out", "A new folder for the sheets and their key.", required=True),
        Flag("data", "The table to draw reviews from. Default: the model's own."),
        Flag("reviews", "How many reviews to draw.", int, 30),
        METHODS,
        LENGTH,
        SEED,
        *COLUMNS,
    ),
    named(
        study_results,
        Flag("study", "The folder that `recjax study` wrote. The results go there too.", required=True),
        Flag("sheets", "The filled sheets, one for each person: a.csv,b.xlsx.", list, required=True),
        JSON,
    ),
]
