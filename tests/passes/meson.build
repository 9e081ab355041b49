test('passes', executable('test-passes', 'test_schedules.c', 'test_winograd.c',
  dependencies: test_support_dep))
