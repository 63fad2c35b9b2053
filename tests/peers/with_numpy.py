"""Moments and normals beside NumPy's, from brute force on a sample of points."""

import numpy as np
from numpy.testing import assert_allclose


def check_normals(cloud):
    found = cloud.run("normals", "-r", cloud.radius, "--centroids", "--covariances")
    slack, compared = 1e-12 * cloud.radius**2, 0
    for place in cloud.sample(100):
        i, vectors = cloud.ids[place], cloud.points - cloud.points[place]
        near = vectors[(vectors**2).sum(axis=1) <= cloud.radius**2]
        assert found.counts[i] == len(near)
        assert_allclose(found.centroids[i], near.mean(axis=0), atol=1e-12 * cloud.radius)
        covariance = np.cov(near, rowvar=False, bias=True) if len(near) > 1 else np.zeros((3, 3))
        values, axes = np.linalg.eigh(covariance)
        assert_allclose(found.covariances[i], covariance, atol=slack)
        assert_allclose(found.eigenvalues[i], values, atol=slack)
        if len(near) < 3:
            assert np.isnan(found.normals[i]).all()
        elif values[1] - values[0] > 1e6 * slack:  # Otherwise rounding chooses the normal.
            normal = axes[:, 0] * np.sign(axes[:, 0] @ found.normals[i])
            assert_allclose(found.normals[i], normal, atol=1e-8)
            compared += 1
    assert compared
