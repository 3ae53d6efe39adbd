"""A verb is a function with absl flags of its own."""

import contextlib
import dataclasses
import difflib
import errno
import gc
import inspect
import logging
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from absl import flags

import recjax
from recjax.compute import process
from recjax.errors import ClusterError, InputError, require
from recjax.progress import log
from recjax.results import as_json, printable

_ROLES = ("user", "item", "rating", "text", "summary", "time", "weight", "categories", "description", "title")
_DEFINERS: dict[type, Callable[..., Any]] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    bool: flags.DEFINE_boolean,
    list: flags.DEFINE_list,
}


class Flag(NamedTuple):
    name: str
    help: str
    kind: type = str
    default: Any = None
    required: bool = False


COLUMNS = tuple(Flag(f"{role}_column", f"The {role} column, if its name is unusual, or none.") for role in _ROLES)
# How a review table is read, beside the names of its columns.
READING = (
    Flag("rating_scale", "The lowest and the highest rating, such as 1,5. A 0 below that means not rated."),
    Flag("date_order", "day_first or month_first, for dates such as 01/02/2024."),
    *COLUMNS,
)
DATA = Flag("data", "A file, an EXTRA folder, or a data set's name such as amazon:Digital_Music.", required=True)
K_CORE = Flag("k_core", "Keep only the users and items with this many reviews.", int, 0)
SEED = Flag("seed", "The seed of all randomness.", int, 0)
OUT = Flag("out", "The folder for the results. The same command goes on from the runs kept there.", str, "results")
SEEDS = Flag("seeds", "How many splits.", int, 5)
JSON = Flag("json", "Print JSON Lines.", bool, False)
CLUSTER = (
    Flag("coordinator_address", "To run on several machines: HOST:PORT of process 0, the same for all."),
    Flag("num_processes", "How many processes there are.", int),
    Flag("process_id", "Which of them this is, from 0.", int),
    Flag("distributed", "Run on several machines, with those three detected from the cluster.", bool, False),
)


class Arguments:
    """A verb's flags as attributes, with `columns` by role and the models' `settings` by name."""

    def __init__(self, values: flags.FlagValues, settings: dict[str, str]) -> None:
        self._values, self.settings = values, settings
        named = {role: values[f"{role}_column"].value for role in _ROLES if f"{role}_column" in values}
        self.columns = {role: name for role, name in named.items() if name}

    def __getattr__(self, name: str) -> Any:
        return self._values[name].value

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these flags that have a value. The library's defaults hold for the rest."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def table(self, **options: Any) -> Any:
        """The table that --data, --k_core and the flags of `READING` describe."""
        options |= self.given("rating_scale", "date_order")
        reviews = recjax.read_reviews(self.data, columns=self.columns, k_core=self.k_core, **options)
        log.info("%s", reviews)
        return reviews

    def show(self, records: Iterable[Any], text: str | None = None) -> None:
        """Prints each record for a person, or `text` in their place, or with --json a line of JSON for each."""
        if self.json:
            sys.stdout.writelines(as_json(record) + "\n" for record in records)
        else:
            sys.stdout.writelines(printable(str(each)) + "\n" for each in (records if text is None else [text]))


@dataclasses.dataclass(frozen=True)
class Verb:
    """`function`'s docstring is the help. With `settings`, any further --name=value is a model's setting."""

    name: str
    function: Callable[[Arguments], None]
    flags: Sequence[Flag]
    settings: bool = False

    def run(self, words: Sequence[str]) -> None:
        if {"-h", "--help", "--helpfull"} & set(words):
            print(self._help())
            return
        arguments = self._parse(words)
        trains = "distributed" in arguments
        where = [getattr(arguments, flag.name) for flag in CLUSTER[:3]] if trains else [None] * 3
        joins = trains and (arguments.distributed or where != [None] * 3)
        process.configure(trains, alone=not joins)
        if joins:
            _join(where)
        self.function(arguments)

    def _parse(self, words: Sequence[str]) -> Arguments:
        values = flags.FlagValues()
        for flag in self.flags:
            _DEFINERS[flag.kind](flag.name, flag.default, flag.help, flag_values=values)
        remedy = f"See `{self.name} --help`."
        try:
            rest = values([self.name, *words], known_only=True)[1:]
        except flags.Error as error:
            raise InputError(f"{error}. {remedy}") from error
        settings = {}
        while rest:
            word = rest.pop(0)
            name, equals, value = word.lstrip("-").partition("=")
            require(word.startswith("-"), f"{word!r} is not a flag. Write flags as --name=value. {remedy}")
            close = difflib.get_close_matches(name, list(values), n=1, cutoff=0.8 if self.settings else 0.6)
            require(
                self.settings and not close,
                f"Unknown flag --{name}. " + (f"Did you mean --{close[0]}?" if close else remedy),
            )
            settings[name] = value if equals else rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        missing = [f"--{flag.name}" for flag in self.flags if flag.required and not values[flag.name].value]
        require(not missing, f"{self.name} needs {' and '.join(missing)}. {remedy}")
        return Arguments(values, settings)

    def _help(self) -> str:
        lines = [f"Usage: {self.name} --flag=value ...", "", str(inspect.getdoc(self.function)), ""]
        for flag in self.flags:
            default = ",".join(flag.default) if isinstance(flag.default, tuple | list) else flag.default
            note = " Required." if flag.required else f" Default: {default}." if default else ""
            lines.append(textwrap.fill(f"  --{flag.name:<19} {flag.help}{note}", 110, subsequent_indent=" " * 24))
        if self.settings:
            lines += [
                "",
                "Every setting of a model is a flag too, such as --learning_rate=0.01. `recjax models` lists them.",
                "With a question or a model before it, as in --ratings.l2=50, it is for that one alone.",
            ]
        return "\n".join(lines)


def _join(where: Sequence[Any]) -> None:
    from recjax.compute import cluster

    cluster.join(*where)
    # Gloo reports its connections on the descriptor of standard output, which is for results.
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


@contextlib.contextmanager
def as_command() -> Iterator[None]:
    """Shows the library's notices, and turns a user's mistake into one message and exit status 2."""
    gc.set_threshold(200_000)  # At the usual threshold, the collector adds a tenth to the time of `explain`.
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    for noisy in ("absl", "huggingface_hub", "matplotlib"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. This keeps Python from complaining at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        log.error("recjax: %s%s", error, full * ". Free some space for the output and the cache, and run this again.")
        sys.exit(2)
    except ClusterError as error:
        log.error("recjax: %s", error)
        os._exit(1)  # An orderly exit would wait for the process that has gone.
    except KeyboardInterrupt:
        log.error("recjax: Stopped. The same command goes on from what was saved.")
        sys.exit(130)


def script(name: str, function: Callable[[Arguments], None], *defined: Flag, settings: bool = False) -> None:
    """Runs `function` as a program of its own, for the scripts under experiments/."""
    with as_command():
        Verb(f"python experiments/{name}.py", function, (*defined, *CLUSTER), settings).run(sys.argv[1:])
