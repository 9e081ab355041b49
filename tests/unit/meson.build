test('unit', executable('test-unit', 'test_dim.c', 'test_ir.c', 'test_support.c',
  dependencies: test_support_dep), timeout: 120)
