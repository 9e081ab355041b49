test('passes', executable('test-passes', 'test_schedules.c', dependencies: test_support_dep))
