gradient_tests = executable('test-gradients', 'test_custom.c', 'test_forward.c', 'test_sweep.c',
  dependencies: test_support_dep)
foreach mode : ['interpreter', 'jit']
  test('gradients-' + mode, gradient_tests, env: {'KERATIN_EVAL': mode}, timeout: 120)
endforeach

if not with_samples
  subdir_done()
endif

op_library_tests = executable('test-op-library', 'test_op_library.c',
  c_args: '-DOP_LIBRARY="@0@"'.format(op_library.full_path()),
  dependencies: [test_support_dep, vision_dep])
test('op-library', op_library_tests, depends: op_library, suite: 'samples', timeout: 120)
test('op_library_aot', find_program('sh'),
  args: ['-c', 'lines=$("$0") && test "$lines" = "$1"', op_library_aot,
    'sample 3.25, gradient of its square (6.5, 26)\n2 boxes: 1 2 -1'],
  suite: 'samples')
