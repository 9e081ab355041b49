control_tests = executable('test-control', 'test_branches.c', 'test_loops.c', 'test_rnn.c',
  dependencies: test_support_dep)
foreach mode : ['interpreter', 'jit']
  test('control-' + mode, control_tests, env: {'KERATIN_EVAL': mode}, timeout: 120)
endforeach
