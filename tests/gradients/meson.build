gradient_tests = executable('test-gradients', 'test_custom.c', 'test_sweep.c',
  dependencies: test_support_dep)
foreach mode : ['interpreter']
  test('gradients-' + mode, gradient_tests, env: {'KERATIN_EVAL': mode}, timeout: 120)
endforeach
