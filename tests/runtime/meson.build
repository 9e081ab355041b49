runtime_tests = executable('runtime-tests',
  files('heap.c', 'test_instance.c', 'test_numbers.c', 'test_print.c', 'test_store.c',
    'test_threads.c'),
  include_directories: internal_includes,
  dependencies: [keratin_rt_dep, openmp, criterion],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'])
test('runtime', runtime_tests, timeout: 120)
