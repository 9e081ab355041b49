# Unoptimised, the peak's accumulators would live in memory.
workloads_lib = shared_library('keratin-workloads',
  'peak.c', 'probes.c', 'transformer.c', 'trial.c', 'vision.c', 'workloads.c',
  'bandwidth.c', 'simulation.c',
  dependencies: [models_dep, libm, dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'])

keratin_bench = executable('keratin-bench', 'budget.c', 'deploy.c', 'main.c', 'transformer.c',
  link_with: workloads_lib,
  dependencies: [models_dep, libm])

executable('keratin-bench-threads', 'threads.c', link_with: workloads_lib,
  dependencies: keratin_dep)

executable('keratin-bench-emit', 'wasm/emit.c', link_with: workloads_lib, dependencies: keratin_dep)

keratin_bench_workers = executable('keratin-bench-workers', 'workers.c', link_with: workloads_lib,
  dependencies: keratin_dep)

if mpi.found()
  keratin_bench_ranks = executable('keratin-bench-ranks', 'ranks.c',
    link_with: workloads_lib,
    dependencies: [keratin_dep, keratin_mpi_dep])
endif
