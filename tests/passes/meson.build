test('passes', executable('test-passes',
  'test_attention.c',
  'test_narrow.c',
  'test_schedules.c',
  'test_states.c',
  'test_taps.c',
  'test_winograd.c',
  dependencies: test_support_dep), timeout: 120)
test('sorts', executable('test-sorts', 'test_sorts.c', dependencies: test_support_dep),
  timeout: 300)
test('recompute', executable('test-recompute', 'test_recompute.c', dependencies: test_support_dep),
  timeout: 300)
