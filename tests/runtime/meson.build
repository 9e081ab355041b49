runtime_tests = executable('runtime-tests',
  files('heap.c', 'test_instance.c', 'test_numbers.c', 'test_print.c', 'test_store.c',
    'test_threads.c', 'test_cores.c'),
  runtime_has_threads ? files('test_pool.c') : [],
  include_directories: internal_includes,
  dependencies: [keratin_rt_dep, criterion],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
    runtime_has_threads ? '-Wl,--wrap=pthread_create' : []])
test('runtime', runtime_tests, timeout: 120)
