"""scikit-learn's estimators that search for neighbours, on sheaf. They need scikit-learn 1.6.

Each is a subclass of its namesake with a `device`, and with every search replaced.
"""

from ._dbscan import DBSCAN
from ._neighbors import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

# Pickles name a class's module, and the private ones may change.
DBSCAN.__module__ = NearestNeighbors.__module__ = __name__
KNeighborsTransformer.__module__ = RadiusNeighborsTransformer.__module__ = __name__

__all__ = ["DBSCAN", "KNeighborsTransformer", "NearestNeighbors", "RadiusNeighborsTransformer"]
