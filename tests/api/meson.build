api_fixture = files('fixture.c')
api_tests = executable('test-api', api_fixture,
  'test_fourier.c',
  'test_gamma.c', 'test_gradients.c', 'test_index.c', 'test_index_errors.c', 'test_math.c',
  'test_measured.c',
  'test_settings.c', 'test_shape.c', 'test_solve.c', 'test_stream.c',
  'test_transcendental.c', 'test_variables.c',
  dependencies: test_support_dep)
foreach mode : ['interpreter', 'jit']
  test('api-' + mode, api_tests, env: {'KERATIN_EVAL': mode}, timeout: 300)
endforeach
