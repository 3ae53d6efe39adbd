"""Models that predict ratings, by name."""

from recjax.ratings import benefict, bias, deepconn, mean, mf, narre, stacked
from recjax.ratings.model import RatingModel

MODELS: dict[str, type[RatingModel]] = {
    "mean": mean.Mean,
    "bias": bias.Bias,
    "mf": mf.Mf,
    "stacked": stacked.Stacked,
    "benefict": benefict.Benefict,
    "benefict-ewp": benefict.BenefictEwp,
    "deepconn": deepconn.DeepConn,
    "narre": narre.Narre,
}
DEFAULT = "stacked"
BASELINES = ("bias", "mean")
