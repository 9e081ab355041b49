swept_headers = []
foreach name : ['activations', 'contrib', 'control', 'ctc', 'custom', 'distributed', 'fit',
  'fourier', 'gradients', 'graph', 'image', 'index',
  'inspect', 'layers', 'linalg', 'losses', 'math', 'measured',
  'module', 'optimizers', 'prim', 'random', 'reduce',
  'nn', 'runtime', 'schedules', 'settings', 'shape', 'stream', 'variables']
  swept_headers += files('../../include/keratin/' + name + '.h')
endforeach
calls = custom_target(output: 'calls.h',
  input: ['write_calls.py', swept_headers],
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', swept_headers])

error_tests = executable('test-errors', api_fixture, calls, 'test_diagnostics.c',
  'test_failed_lists.c', 'test_sweep.c', dependencies: test_support_dep)
test('errors', error_tests, env: {'KERATIN_EVAL': 'interpreter'}, timeout: 120)
