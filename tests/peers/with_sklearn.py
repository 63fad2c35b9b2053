"""DBSCAN beside scikit-learn's, which numbers clusters and assigns border points by sheaf's rule."""

from sklearn.cluster import DBSCAN


def check_dbscan(cloud):
    """Rows at the cloud's radius have about 20 entries, so many points are on a border."""
    least = 18
    # Its brute force, which small clouds would get, loses the last digits of large coordinates.
    peer = DBSCAN(eps=cloud.radius, min_samples=least, algorithm="kd_tree")
    found = cloud.run("cluster", "-r", cloud.radius, "--min-points", least)
    cloud.assert_labels(found, peer.fit_predict(cloud.points))
