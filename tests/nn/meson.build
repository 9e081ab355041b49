nn_tests = executable('test-nn',
  'test_activations.c',
  'test_attention.c',
  'test_color.c',
  'test_convolution.c',
  'test_ctc.c',
  'test_denormals.c',
  'test_distributions.c',
  'test_interpolation.c',
  'test_layers.c',
  'test_library.c',
  'test_misuse.c',
  'test_norms.c',
  'test_optimizers.c',
  'test_random.c',
  dependencies: test_support_dep)
foreach mode : ['interpreter', 'jit']
  test('nn-' + mode, nn_tests, env: {'KERATIN_EVAL': mode}, timeout: 300)
endforeach
