"""What release 0.1.0 pickled opens in every later one."""

import base64
import pickle

import pytest
from brute import listed

# A dict of radius([0.25, 0.75], 0.5, cell=1, distances=True, shifts=True, sort="index"), of
# moments([0, 1, 3], 1), of a collect with rows of the numbers 0 and 1, and of a KDTree.
STORED = base64.b64decode(
    "gASVhgUAAAAAAAB9lCiMBHJvd3OUjAVzaGVhZpSMBFJvd3OUk5QpgZR9lCiMB29mZnNldHOUjBZudW1weS5fY29yZS5t"
    "dWx0aWFycmF5lIwMX3JlY29uc3RydWN0lJOUjAVudW1weZSMB25kYXJyYXmUk5RLAIWUQwFilIeUUpQoSwFLA4WUaAuM"
    "BWR0eXBllJOUjAJpOJSJiIeUUpQoSwOMATyUTk5OSv////9K/////0sAdJRiiUMYAAAAAAAAAAADAAAAAAAAAAYAAAAA"
    "AAAAlHSUYowHaW5kaWNlc5RoCmgNSwCFlGgPh5RSlChLAUsGhZRoFIwCaTSUiYiHlFKUKEsDaBhOTk5K/////0r/////"
    "SwB0lGKJQxgAAAAAAQAAAAEAAAAAAAAAAAAAAAEAAACUdJRijAlkaXN0YW5jZXOUaApoDUsAhZRoD4eUUpQoSwFLBoWU"
    "aBSMAmY4lImIh5RSlChLA2gYTk5OSv////9K/////0sAdJRiiUMwAAAAAAAAAAAAAAAAAADgPwAAAAAAAOA/AAAAAAAA"
    "4D8AAAAAAADgPwAAAAAAAAAAlHSUYowGc2hpZnRzlGgKaA1LAIWUaA+HlFKUKEsBSwZLAYaUaCOJQxgAAAAA/////wAA"
    "AAAAAAAAAQAAAAAAAACUdJRijAd2ZWN0b3JzlE6MBmNvdW50c5ROjAZwb2ludHOUSwKMBnRvdGFsc5RoAowGVG90YWxz"
    "lJOUKYGUfZQojAZuZWVkZWSUSwaMB21heF9yb3eUSwOMEG5vbmZpbml0ZV9wb2ludHOUSwCMEW5vbmZpbml0ZV9xdWVy"
    "aWVzlEsAjAV0ZXN0c5RLBIwIc3RyYXRlZ3mUjAtzcGVjdWxhdGl2ZZR1YowJZmlyc3Rfcm93lEsAdWKMB21vbWVudHOU"
    "aAKMB01vbWVudHOUk5QpgZR9lChoOmgKaA1LAIWUaA+HlFKUKEsBSwOFlGgUjAJpOJSJiIeUUpQoSwNoGE5OTkr/////"
    "Sv////9LAHSUYolDGAIAAAAAAAAAAgAAAAAAAAABAAAAAAAAAJR0lGKMCWNlbnRyb2lkc5RoCmgNSwCFlGgPh5RSlChL"
    "AUsDSwGGlGguiUMYAAAAAAAA4D8AAAAAAADgvwAAAAAAAAAAlHSUYowLY292YXJpYW5jZXOUaApoDUsAhZRoD4eUUpQo"
    "SwFLA0sBSwGHlGguiUMYAAAAAAAA0D8AAAAAAADQPwAAAAAAAAAAlHSUYowLZWlnZW52YWx1ZXOUaApoDUsAhZRoD4eU"
    "UpQoSwFLA0sBhpRoLolDGAAAAAAAANA/AAAAAAAA0D8AAAAAAAAAAJR0lGKMB25vcm1hbHOUaApoDUsAhZRoD4eUUpQo"
    "SwFLA0sBhpRoLolDGAAAAAAAAPA/AAAAAAAA8D8AAAAAAADwP5R0lGJ1YowHcmVjb3Jkc5RoAowHUmVjb3Jkc5STlCmB"
    "lH2UKGh0aApoDUsAhZRoD4eUUpQoSwFLAoWUaFSJQxAAAAAAAAAAAAEAAAAAAAAAlHSUYmgHaApoDUsAhZRoD4eUUpQo"
    "SwFLA4WUaBeJQxgAAAAAAAAAAAEAAAAAAAAAAgAAAAAAAACUdJRijAZzdGFydHOUTmg6Tmg8aD4pgZR9lChoQUsCaEJL"
    "AWhDSwBoREsAaEVLAGhGjAtzcGVjdWxhdGl2ZZR1YnVijAR0cmVllIwMc2hlYWYua2R0cmVllIwGS0RUcmVllJOUKYGU"
    "fZQojAd2ZXJzaW9ulEsBjAVzaGFwZZRLAksChpSMBGRhdGGUQyAAAAAAAADgPwAAAAAAAPA/AAAAAAAAAEAAAAAAAADw"
    "P5SMCGxlYWZzaXpllEsKjAdib3hzaXpllE6MCmF0dHJpYnV0ZXOUfZR1YnUu"
)


@pytest.fixture
def stored():
    pytest.importorskip("numpy", "2", reason="the arrays were pickled by NumPy 2")
    return pickle.loads(STORED)


def test_rows(stored):
    rows = stored["rows"]
    assert listed(rows) == [[0, 1, 1], [0, 0, 1]] and rows.totals.needed == 6
    assert rows.distances.tolist() == [0, 0.5, 0.5, 0.5, 0.5, 0]
    assert rows.shifts.ravel().tolist() == [0, -1, 0, 0, 1, 0]
    assert rows.edge_index()[0].tolist() == [0, 0, 0, 1, 1, 1]
    assert rows.edges is None and rows.padded(4).tolist() == [[0, 1, 1, -1], [0, 0, 1, -1]]
    pytest.importorskip("scipy")
    with pytest.raises(ValueError, match="nearest_image"):
        rows.to_scipy()


def test_moments_records_and_a_kdtree(stored):
    assert stored["moments"].counts.tolist() == [2, 2, 1]
    assert stored["records"].records.tolist() == [0, 1]
    assert stored["records"].offsets.tolist() == [0, 1, 2]
    assert stored["tree"].query([2, 1.5]) == (0.5, 1)
