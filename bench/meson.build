workloads_lib = shared_library('keratin-workloads', 'vision.c', 'workloads.c',
  dependencies: models_dep,
  gnu_symbol_visibility: 'hidden')

# Unoptimised, the peak's accumulators would live in memory.
keratin_bench = executable('keratin-bench', 'main.c', 'peak.c', 'trial.c',
  link_with: workloads_lib,
  dependencies: [keratin_dep, libm],
  override_options: ['optimization=2'])
