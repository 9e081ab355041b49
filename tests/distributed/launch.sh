#!/bin/sh
# Usage: launch.sh RANKS COMMAND...
# Runs a job on this machine alone, over shared memory and loopback, with any number of cores.
ranks=$1
shift
export OMP_NUM_THREADS=1
# Open MPI does not free all that it allocates.
export ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0"
exec mpirun -n "$ranks" --oversubscribe --bind-to none --allow-run-as-root \
    --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1 \
    --mca odls_base_sigkill_timeout 0 "$@"
