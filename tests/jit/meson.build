test('jit', executable('test-jit', 'folder.c', 'test_cache.c', 'test_trim.c', 'test_units.c',
  link_args: '-Wl,--wrap=LLVMTargetMachineEmitToMemoryBuffer,--wrap=pthread_create',
  dependencies: test_support_dep), timeout: 120)
