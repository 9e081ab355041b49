swept_headers = []
foreach name : ['graph', 'prim', 'settings', 'variables', 'math', 'reduce', 'shape', 'linalg', 'index']
  swept_headers += files('../../include/keratin/' + name + '.h')
endforeach
calls = custom_target(output: 'calls.h',
  input: ['write_calls.py', swept_headers],
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', swept_headers])

test('errors', executable('test-errors', api_fixture, calls, 'test_diagnostics.c', 'test_sweep.c',
  dependencies: test_support_dep), timeout: 120)
