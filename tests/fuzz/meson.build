fuzz_lib = static_library('fuzz',
  'check.c',
  'generate.c',
  'guard.c',
  'jitter.c',
  'network.c',
  'operands.c',
  'reference.c',
  'regions.c',
  'shrink.c',
  'steps.c',
  dependencies: keratin_internal_dep)
fuzz_graphs = executable('fuzz-graphs', 'main.c', link_with: fuzz_lib,
  dependencies: keratin_internal_dep)
test('fuzz', fuzz_graphs, args: ['--count', '80', '--cpu', 'turns'], timeout: 900, priority: 1)

fuzz_regressions = executable('test-regressions', 'regressions.c', link_with: fuzz_lib,
  dependencies: [keratin_internal_dep, criterion])
test('regressions', fuzz_regressions, timeout: 300)
