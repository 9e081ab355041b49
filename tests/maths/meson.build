# A sweep of all inputs takes minutes only if its comparison is vectorized.
maths_tests = executable('maths', 'f32.c', 'f64.c', 'kernel.c', 'sinusoids.c',
  c_args: cc.get_supported_arguments('-O3', '-march=native', '-fno-trapping-math'),
  dependencies: [keratin_internal_dep, criterion])
test('maths', maths_tests, timeout: 300)
