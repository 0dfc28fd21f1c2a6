"""Rank hotels in the order a visitor is likeliest to click. docs/python.md is the guide.

Each function imports what it needs when it runs. So `import aha` and `aha --help` are instant, and ranking
needs neither the `train` extra nor the packages `app` and `training`, whose names a project may use itself.
"""

from aha.catalogue import load_hotels
from aha.comparison import Comparison, compare
from aha.evaluation import evaluate, features, predict, score
from aha.figures import Estimate, Figures
from aha.learning import retrain, train
from aha.model import Model, load
from aha.models_folder import ModelsFolder
from aha.ranking import Contribution, Explained, Ranked, Ranking, Reason
from aha.rehearsal import Replay, Simulation, replay, simulate
from aha.retraining import Retraining
from aha.site_file import SiteDraft, draft_site
from ranker.errors import AhaError

__all__ = [
    "AhaError",
    "Comparison",
    "Contribution",
    "Estimate",
    "Explained",
    "Figures",
    "Model",
    "ModelsFolder",
    "Ranked",
    "Ranking",
    "Reason",
    "Replay",
    "Retraining",
    "Simulation",
    "SiteDraft",
    "compare",
    "draft_site",
    "evaluate",
    "features",
    "load",
    "load_hotels",
    "predict",
    "replay",
    "retrain",
    "score",
    "simulate",
    "train",
]
