"""Events and a list in, a feature matrix out, by one function that training and serving share.

Each other file here is a group of features. A feature's name and meaning are declared directly above
its arithmetic. A bundle asks for features by name, so changed arithmetic needs a new name.
"""

from ranker.features.catalogue import FEATURES, Feature
from ranker.features.compute import HISTORY, Features, columns_of, compute, features_of
from ranker.timestamps import Clock

__all__ = ["FEATURES", "HISTORY", "Clock", "Feature", "Features", "columns_of", "compute", "features_of"]
