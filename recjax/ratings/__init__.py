"""Models that predict ratings, by name."""

from recjax.ratings import benefict, bias, deepconn, mean, mf, narre
from recjax.ratings.model import RatingModel

MODELS: dict[str, type[RatingModel]] = {
    "mean": mean.Mean,
    "bias": bias.Bias,
    "mf": mf.Mf,
    "benefict": benefict.Benefict,
    "benefict-ewp": benefict.BenefictEwp,
    "deepconn": deepconn.DeepConn,
    "narre": narre.Narre,
}
DEFAULT = "bias"
BASELINES = ("bias", "mean")
