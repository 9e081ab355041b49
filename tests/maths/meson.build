maths_tests = executable('maths', 'kernel.c', 'maths.c',
  dependencies: [keratin_internal_dep, criterion])
test('maths', maths_tests, timeout: 300)
