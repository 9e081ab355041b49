watched_heap_dep = declare_dependency(sources: files('../runtime/heap.c'),
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc')

limit_tests = executable('test-limits', 'test_refusals.c', 'test_stack.c', '../io/folder.c',
  dependencies: [test_support_dep, watched_heap_dep])
test('limits', limit_tests, timeout: 300)

allocation_tests = executable('test-allocations', 'model.c', 'test_allocations.c', '../io/folder.c',
  c_args: with_onnx ? '-DWITH_ONNX' : [],
  dependencies: [test_support_dep, watched_heap_dep, unpooled_arena_dep])
# Without its cache of free blocks, glibc counts the bytes in use exactly.
test('allocations', allocation_tests, env: {'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0'},
  timeout: 300)

concurrency_tests = executable('test-concurrency', 'concurrency.c', 'model.c',
  dependencies: keratin_internal_dep)
test('concurrency', concurrency_tests, timeout: 300)
