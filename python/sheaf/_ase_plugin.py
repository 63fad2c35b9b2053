"""The entry point by which ASE 4 offers sheaf: `ase.neighborlist.get_neighbor_list("sheaf")`."""

import importlib

__ase_plugins__: set[object] = set()

try:
    _plugins = importlib.import_module("ase._4.plugins.neighborlist")
except ModuleNotFoundError:
    pass  # Earlier releases load every entry point too, but have no such kind of plugin.
else:
    __ase_plugins__.add(
        _plugins.NeighborListPlugin(
            "sheaf",
            long_name="sheaf's exact neighbour list",
            citation="sheaf: exact neighbour search on CPUs and GPUs",
            implementation="sheaf.ase.neighbor_list",
        )
    )
