"""The lines that the manual shows, each at one size and through one interface."""

from typing import NamedTuple

from .clouds import KITTI_POINTS, LONE_STAR_POINTS


class Entry(NamedTuple):
    title: str
    line: str
    """As LINE/CLOUD."""
    points: float
    through: str = "python"
    """An interface. "python" is PyTorch on a GPU, and NumPy on the CPU."""
    devices: str = "gpu cpu"
    headline: str = ""
    """Its title in the README and the chart, if it is there."""

    def interface(self, device: str) -> str:
        by_device = "torch" if device == "gpu" else "numpy"
        return by_device if self.through == "python" else self.through


SCAN = LONE_STAR_POINTS
PAIRS = "neighbor_list/atoms"
ATOMS = [
    Entry("Periodic pairs within 6 Å, with shifts", PAIRS, 10, headline="Pairs of 10 atoms"),
    Entry("", PAIRS, 1e3),
    Entry("", PAIRS, 1e4),
    Entry("", PAIRS, 1e5, headline="Pairs of 100,000 atoms"),
    Entry("", PAIRS, 1e6, devices="gpu"),
    Entry(
        "The same with `out=`, against a peer's own reuse", "list-reused/atoms", 1e5, devices="cpu"
    ),
    Entry("With `out=`, against a list kept with a skin", "list-against-skin/atoms", 1e4),
    Entry(
        "64 systems of 32 atoms, each in its own cell",
        "neighbor_list/systems-32",
        64 * 32,
        headline="Pairs of 64 systems of 32 atoms",
    ),
    Entry("1,024 systems of 64", "neighbor_list/systems-64", 1024 * 64, devices="gpu"),
    Entry("64 systems of 2,048", "neighbor_list/systems-2048", 64 * 2048, devices="gpu"),
    Entry("1,000 structures of 2 to 20", "neighbor_list/systems-small", 11e3, devices="cpu"),
]
ROWS = [
    Entry("Rows of 32, uniform", "rows/uniform", 1e3, "c"),
    Entry("", "rows/uniform", 1e5, "c"),
    Entry("", "rows/uniform", 1e6, "c"),
    Entry("", "rows/uniform", 1e7, "c", headline="Every neighbour of 10 million points"),
]

# An entry with no title is the one above it at another size.
SECTIONS = {
    "Radius search": [
        *ROWS,
        Entry("The same from Python", "rows/uniform", 1e7),
        Entry("With `out=`", "rows-reused/uniform", 1e7),
        Entry("Skewed", "rows/skewed", 1e7, "c", "gpu"),
        Entry("Clustered", "rows/clustered", 1e7, "c", "gpu"),
        Entry("A scan", "rows/scan", 1e7, "c", "gpu"),
        Entry("A KITTI frame", "rows/kitti", KITTI_POINTS, devices="gpu"),
        Entry(
            "Queries of 100 points",
            "100-points/uniform",
            1e7,
            "c",
            "gpu",
            "10 million queries of 100 points",
        ),
        Entry("Uniform: counts alone", "counts/uniform", 1e7, "c", "gpu"),
        Entry("Each pair once", "half/uniform", 1e7, "c", "gpu"),
        Entry("With distances", "distances/uniform", 1e7, "c", "gpu"),
        Entry("As an edge list", "edges/uniform", 1e7, "c", "gpu"),
        Entry("Sorted by distance", "by-distance/uniform", 1e7, "c", "gpu"),
        Entry("With a cap of 32", "cap-32/uniform", 1e7, "c", "gpu"),
        Entry("With a radius for each query", "radii/uniform", 1e7, "c", "gpu"),
        Entry("With the kd builder", "kd-builder/uniform", 1e7, "c", "gpu"),
        Entry("Your own function on each hit", "visitor/uniform", 1e7, "c", "gpu"),
        Entry("Counts in your own kernel, by warp", "own-warp-counts/uniform", 1e7, "c", "gpu"),
        Entry("The same, by thread", "own-thread-counts/uniform", 1e7, "c", "gpu"),
    ],
    "The nearest": [
        Entry("16 nearest", "16-nearest/uniform", 1e6, headline="16 nearest of a million"),
        Entry("128 nearest", "128-nearest/uniform", 1e6, devices="gpu"),
        Entry("The nearest in another scan", "dense-in-other/scan", SCAN),
        Entry(
            "One query in a built tree",
            "1-in-built-tree/uniform",
            1e5,
            devices="cpu",
            headline="One query in a built tree",
        ),
    ],
    "Atoms": ATOMS,
    "Graphs of batches": [
        Entry(
            "`radius_graph`, clouds of 20",
            "uncapped-graph/batch-20",
            2560,
            "torch",
            headline="Radius graphs of 128 molecules",
        ),
        Entry("The same, clouds of 1,024", "uncapped-graph/batch-1024", 32768, "torch"),
        Entry("`knn_graph` of 8, clouds of 20", "knn_graph/batch-20", 2560, "torch"),
        Entry(
            "The same, clouds of 1,024",
            "knn_graph/batch-1024",
            32768,
            "torch",
            headline="k-nearest graphs of 32 clouds",
        ),
        Entry("The same, of 20", "knn_graph-of-20/batch-1024", 32768, "torch"),
        Entry("`knn_graph` of 20 in 64 dimensions", "knn_graph/features-1024", 32768, "torch"),
        Entry(
            "Chamfer distance, clouds of 16,384", "chamfer/batch-16384", 8 * 16384, "torch", "gpu"
        ),
    ],
    "Scans": [
        Entry("DBSCAN at 0.5 m", "dbscan-at-0.5/scan", SCAN, headline="DBSCAN of a scan"),
        Entry(
            "Normals from 20 nearest", "nearest-normals/scan", SCAN, headline="Normals of a scan"
        ),
        Entry("Statistical outliers", "outliers/scan", SCAN),
        Entry("Thinning by voxel", "voxels/scan", SCAN),
        Entry(
            "1,024 farthest points of each 4,096",
            "farthest/batch-4096",
            32 * 4096,
            headline="Farthest points of 32 clouds",
        ),
        Entry("Reading LAZ", "read-laz/scan", 3e5, devices="cpu", headline="Reading LAZ"),
    ],
    "In place of SciPy": [
        Entry("`query`, k = 16", "16-nearest/uniform", 1e5, "KDTree", "cpu", "`KDTree.query`"),
        Entry("`query_ball_point`", "rows/uniform", 1e5, "KDTree", "cpu"),
        Entry("`count_neighbors`, 8 bins", "pair-counts/uniform", 1e5, "KDTree", "cpu"),
    ],
    "In place of scikit-learn": [
        Entry(
            "`DBSCAN` in 2 dimensions",
            "DBSCAN/dims-2",
            1e5,
            "sklearn",
            "cpu",
            "scikit-learn's `DBSCAN`",
        ),
        Entry("The same in 3", "DBSCAN/dims-3", 1e5, "sklearn", "cpu"),
        Entry("`kneighbors`, k = 16, in 3", "kneighbors/dims-3", 1e5, "sklearn", "cpu"),
        Entry("The same in 16", "kneighbors/dims-16", 2e4, "sklearn", "cpu"),
    ],
    "Arrays": [
        Entry("`select`", "select/uniform", 1e3),
        Entry("", "select/uniform", 1e7, headline="Selecting from 10 million values"),
        Entry("`scan`", "scan/uniform", 1e5),
        Entry("", "scan/uniform", 1e7),
        Entry("`histogram`", "histogram/uniform", 1e5),
        Entry("", "histogram/uniform", 1e7),
    ],
}
ENTRIES = [entry for entries in SECTIONS.values() for entry in entries]
