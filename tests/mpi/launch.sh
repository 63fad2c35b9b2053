#!/usr/bin/env bash
# usage: launch.sh MPIEXEC RANKS PROGRAM [ARGUMENT]...
#
# Starts ranks on this machine, as any user and on any number of cores, talking through shared
# memory alone. Other implementations than Open MPI ignore the settings.
set -eu
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm
export OMPI_MCA_btl_vader_single_copy_mechanism=none # Containers seldom allow the others.
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
# A rank that fails is not explained at length, and the others are not given seconds to die.
export OMPI_MCA_orte_execute_quiet=1 OMPI_MCA_odls_base_sigkill_timeout=0
# Open MPI does not free all its memory. mpi_faults counts sheaf's own blocks instead.
export ASAN_OPTIONS=detect_leaks=0:${ASAN_OPTIONS:-}
exec "$1" -n "$2" "${@:3}"
