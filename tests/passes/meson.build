test('passes', executable('test-passes', 'test_schedules.c', 'test_winograd.c',
  dependencies: test_support_dep))
test('sorts', executable('test-sorts', 'test_sorts.c', dependencies: test_support_dep),
  timeout: 300)
