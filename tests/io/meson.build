io_tests = executable('test-io', 'folder.c', 'model.c', 'stores.c', 'test_arrays.c',
  'test_checkpoints.c', 'test_failures.c', 'test_graphs.c', 'test_mapping.c',
  'test_random_graphs.c', 'test_rules.c', 'test_shards.c', 'test_text.c', 'test_weights.c',
  link_args: '-Wl,--wrap=rename',
  link_with: fuzz_lib,
  dependencies: test_support_dep)

# A locale with a decimal comma. localedef fails over the other categories, but writes this one.
localedef = find_program('localedef', required: false)
if localedef.found()
  run_command(localedef, '-c', '-i', files('comma.locale'), meson.current_build_dir() / 'comma',
    check: false)
endif
test('io', io_tests, env: {'LOCPATH': meson.current_build_dir(), 'KERATIN_EVAL': 'interpreter'},
  timeout: 120)
