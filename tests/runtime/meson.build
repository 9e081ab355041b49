runtime_tests = executable('runtime-tests',
  files('heap.c', 'test_instance.c', 'test_numbers.c', 'test_print.c', 'test_store.c',
    'test_threads.c', 'test_cores.c'),
  include_directories: internal_includes,
  dependencies: [keratin_rt_dep, criterion],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'])
test('runtime', runtime_tests, timeout: 120)

if runtime_has_threads
  pool_tests = executable('test-pool', 'heap.c', 'test_pool.c',
    include_directories: internal_includes,
    dependencies: keratin_rt_dep,
    link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=pthread_create'])
  test('pool', pool_tests, timeout: 300)
endif
