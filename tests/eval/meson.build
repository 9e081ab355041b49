eval_tests = executable('test-eval', 'test_eval.c', 'test_prim.c', dependencies: test_support_dep)
foreach mode : ['interpreter', 'jit']
  test('eval-' + mode, eval_tests, env: {'KERATIN_EVAL': mode}, timeout: 120)
endforeach
test('eval-automatic', eval_tests, env: {'KERATIN_EVAL': ''}, timeout: 120)
