ops_tests = executable('test-ops',
  'case.c',
  'cases_control.c',
  'cases_elementwise.c',
  'cases_moving.c',
  'cases_reducing.c',
  'compiled.c',
  'data.c',
  'pitfalls.c',
  dependencies: test_support_dep)
test('ops', ops_tests, timeout: 900, priority: 1)
