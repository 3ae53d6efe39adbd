"""The default top-N model."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from recjax.compute import devices
from recjax.data.rows import Rows
from recjax.errors import require_at_least, require_choice
from recjax.progress import track
from recjax.retrieval.model import UNSTEERED, Influence, Lists, RetrievalModel, Scorer, Steering, Users
from recjax.retrieval.next_item import folds, network
from recjax.retrieval.next_item.constants import CONSTANTS, PARTS, PRIOR
from recjax.retrieval.next_item.examples import Examples, examples_of
from recjax.retrieval.next_item.index import Indexer
from recjax.retrieval.next_item.signals import Block, Signals
from recjax.retrieval.next_item.timeline import Pasts
from recjax.training import loop
from recjax.training.model import Ablatable, Arrays, Fit, Schedule

_USERS_PER_FOLD = 12_000
_ENOUGH_LISTS = 16_000
_MOST_FOLDS, _ROWS_IN_ALL_FOLDS = 8, 1_000_000
_FEWEST_VISITS, _ENOUGH_VISITS, _VISITS_PER_LIST = 1000, 6000, 0.45
_TRUSTS, _VALIDATION_USERS = (1.0, 0.5, 0.25, 0.1), 2000
_FEWEST_STEPS_PER_EPOCH = 25
_EVENTS_PER_BLOCK = 1000


@dataclasses.dataclass(frozen=True)
class NextItem(RetrievalModel, Ablatable, Schedule):
    """What a user will like next: `candidates` from an item graph, ranked by a network that starts from a prior.

    The network learns from folds of the training rows that pose the same `question` as the validation rows do: what
    follows the table's last date ("time"), what follows each user's own rows ("last"), or what they like at any time
    ("random"). `prior_strength` holds it to the prior, and the more so the fewer examples there are. Beside a
    network for "time" stands one for "last", which answers whoever is in the midst of a visit.
    """

    parts = tuple(PARTS)
    least_influence = 0.1  # in log-odds
    lists_new_items = True

    question: str | None = None
    candidates: int = 200
    hidden_units: int = 48
    prior_strength: float = 70.0
    learning_rate: float = 2e-3
    batch_size: int = 128
    epochs: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, candidates=self.candidates, hidden_units=self.hidden_units)
        require_choice("question", self.question or folds.RANDOM, folds.QUESTIONS)

    def fit(self, train: Rows, validation: Rows | None, seed: int) -> Fit[Self]:
        model = dataclasses.replace(self, question=self.question or folds.question_of(train, validation))
        indexer = Indexer(train, CONSTANTS | {"reads_ratings": self.uses("ratings")}, self.uses, seed)
        (examples, visits), index = model._gathered(indexer), indexer.index()
        arrays = {"index": index, "prior": self._prior, "trust": 1.0, "network": model._learned(examples, seed)}
        arrays["visit_network"] = model._learned(visits, seed) if _count(visits) >= _FEWEST_VISITS else None
        if not validation:
            return Fit(model, arrays)
        signals = Signals(index)
        arrays["trust"] = model._trust(arrays | {"signals": signals}, train, validation)
        latest = examples_of(signals, train, validation, self.candidates, _USERS_PER_FOLD, seed)
        return Fit(model, arrays, scratch=[*latest, *examples])

    def refit(self, fit: Fit[Self], rows: Rows, seed: int) -> Fit[Self]:
        """The network knows no ids. It learns from the validation rows too, once, and is then kept through updates."""
        arrays = fit.arrays | {"index": Indexer(rows, fit.arrays["index"]["constants"], self.uses, seed).index()}
        return Fit(self, arrays | {"network": self._learned(fit.scratch, seed)} if fit.scratch else arrays)

    def _trust(self, arrays: Arrays, train: Rows, validation: Rows) -> float:
        """The most with which the model ranks the validation rows as well as popularity alone."""

        def loss(trust: float) -> float:
            return self.loss(arrays | {"trust": trust}, train, validation, _VALIDATION_USERS)

        baseline = loss(0.0) if self.uses("popularity") else np.inf
        return next((trust for trust in _TRUSTS if loss(trust) <= baseline), 0.0)

    def _gathered(self, indexer: Indexer) -> tuple[list[Examples], list[Examples]]:
        """The examples of the `question`, and where that is of a date, those of a visit in progress."""
        most = int(np.clip(_ROWS_IN_ALL_FOLDS // len(indexer.rows), 1, _MOST_FOLDS))
        with track("Gathering examples", most + 2) as advance:

            def gathered(question: str, enough: float, most: int) -> list[Examples]:
                parts: list[Examples] = []
                for fold in folds.folds(indexer.rows, question, most, indexer.seed):
                    for part in self._examples(indexer, fold):
                        parts.append(part)
                        if _count(parts) >= enough:
                            return parts
                    advance(1)
                return parts

            examples = gathered(str(self.question), _ENOUGH_LISTS, most)
            visits = gathered(folds.LAST, _ENOUGH_VISITS, min(most, 2)) if self.question == folds.TIME else []
        # A stored history may end in a visit too, so the main network gets some.
        before = np.cumsum([0, *(len(part.targets) for part in visits)])
        return [*examples, *visits[: np.searchsorted(before, _VISITS_PER_LIST * _count(examples))]], visits

    def _examples(self, indexer: Indexer, fold: folds.Fold) -> Iterator[Examples]:
        """Where items have details, a few lose their events, so that the network meets new items."""
        rows, seed = indexer.rows, indexer.seed
        new = folds.pretended_new(rows, fold, seed) & indexer.has_details
        kept = fold.known[~new[rows.items[fold.known]]]
        signals, known = Signals(indexer.index(kept)), rows.take(kept)
        wanted = rows.take(fold.wanted[new[rows.items[fold.wanted]]])
        yield from examples_of(signals, known, wanted, self.candidates, _USERS_PER_FOLD, seed, new)
        yield from examples_of(signals, known, rows.take(fold.wanted), self.candidates, _USERS_PER_FOLD, seed)

    @property
    def _left_out(self) -> set[str]:
        return {source for part, sources in PARTS.items() if not self.uses(part) for source in sources}

    @property
    def _prior(self) -> dict[str, float]:
        return {name: weight for name, weight in PRIOR.items() if name.partition(".")[0] not in self._left_out}

    def _learned(self, examples: list[Examples], seed: int) -> Arrays | None:
        if not _count(examples):
            return None
        training = network.Training(examples, self._prior, self.prior_strength, self._left_out)
        task = training.task(self.hidden_units, _FEWEST_STEPS_PER_EPOCH * self.batch_size, seed)
        return training.network(loop.train(task, self, seed).params)

    def precomputed(self, arrays: Arrays) -> Arrays:
        signals = arrays.get("signals") or Signals(arrays["index"])
        networks = arrays["network"], arrays["visit_network"] or arrays["network"]
        return arrays | {
            "signals": signals,
            "params": [network.aligned(each, arrays["prior"], arrays["trust"], signals.names) for each in networks],
        }

    def top(self, arrays: Arrays, history: Rows, users: Users, k: int, steering: Steering = UNSTEERED) -> Lists:
        """Filters and bonuses count before the candidates are cut. A list longer than those goes on below them."""
        k, signals = min(k, history.item_count), arrays["signals"]
        count = max(k, self.candidates)
        values, indices = np.empty((len(users), k), np.float32), np.empty((len(users), k), np.int32)

        def rank(block: Block) -> int:
            items, first_scores, links = signals.candidates(block, count)
            scores = _log_odds(arrays, signals.sums(block.pasts, items, links), block.pasts.visiting)
            scores += 0 if steering.bonus is None else steering.bonus[items]
            if items.shape[1] > self.candidates:
                scores = _tail_below_head(scores, first_scores, self.candidates)
            scores[np.isneginf(first_scores)] = -np.inf
            best = np.argsort(-scores, kind="stable")[:, :k]
            values[block.lists], indices[block.lists] = (np.take_along_axis(each, best, 1) for each in (scores, items))
            return len(block.lists)

        blocks = signals.blocks(history, users, count, *steering)
        if len(users) == 1:
            rank(next(blocks))
        else:
            with track("Ranking", len(users)) as advance:
                for done in devices.overlapped(rank, blocks):
                    advance(done)
        return Lists.of(values, indices)

    def scorer(self, arrays: Arrays, history: Rows) -> Scorer:
        """The second stage alone, over the whole catalogue."""

        def scores(users: Users) -> Float[np.ndarray, "users items"]:
            signals, count, parts = arrays["signals"], history.item_count, []
            for block in signals.blocks(history, users, count):
                items, _, links = signals.candidates(block, count)
                parts.append(_log_odds(arrays, signals.sums(block.pasts, items, links), block.pasts.visiting))
            return np.concatenate(parts)

        return scores

    def influence(self, arrays: Arrays, history: Rows) -> Influence:
        """What the score would lose without each past event, were the others' weights to stay as they are."""
        signals = arrays["signals"]
        timeline, moved = signals.timeline(history), signals.from_events

        def losses(pasts: Pasts, items: Int[np.ndarray, " lists"]) -> Float[np.ndarray, " events"]:
            shares, starts = signals.shares(pasts, items), np.diff(pasts.lists, prepend=-1) > 0
            firsts, owners = np.flatnonzero(starts), np.cumsum(starts) - 1
            whole = shares[firsts]
            whole[:, moved] = np.add.reduceat(shares[:, moved], firsts)
            shares[:, moved] = whole[owners, moved] - shares[:, moved]
            scores = _log_odds(
                arrays, np.vstack([whole, shares]), pasts.visiting[np.append(pasts.lists[firsts], pasts.lists)]
            )
            return scores[owners] - scores[len(whole) :]

        def gains(users: Users, items: Int[np.ndarray, " users"]) -> sparse.csr_array:
            pasts = signals.pasts(timeline, users)
            cuts = np.unique(np.searchsorted(pasts.lists, pasts.lists[::_EVENTS_PER_BLOCK]))
            values = [
                losses(pasts.part(start, end), items) for start, end in zip(cuts, [*cuts[1:], None], strict=False)
            ]
            entries = np.concatenate([np.zeros(0, np.float32), *values]), (pasts.lists, pasts.items)
            return sparse.csr_array(entries, shape=(len(users), history.item_count))

        return gains


def _count(examples: list[Examples]) -> int:
    return sum(len(part.targets) for part in examples)


def _log_odds(
    arrays: Arrays, sums: Float[np.ndarray, "lists ... signals"], visiting: Bool[np.ndarray, " lists"]
) -> Float[np.ndarray, "lists ..."]:
    signals, (usual, of_visits) = arrays["signals"].squashed(sums), arrays["params"]
    if visiting.all() or not visiting.any():
        return network.applied(of_visits if visiting.any() else usual, signals)
    scores = network.applied(usual, signals)
    scores[visiting] = network.applied(of_visits, signals[visiting])
    return scores


def _tail_below_head(scores: np.ndarray, first_scores: np.ndarray, head: int) -> Float[np.ndarray, "lists count"]:
    """The first stage's `head` best keep their scores, and the others follow in its order."""
    ranks = (-first_scores).argsort(1).argsort(1)
    lowest = np.where(ranks < head, scores, np.inf).min(1, keepdims=True)
    return np.where(ranks < head, scores, lowest - np.log((ranks + 1) / head))
