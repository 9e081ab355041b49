# With -Dlibfuzzer=true these are fuzzers, which scripts/fuzz-readers runs. Otherwise they are tests
# that each target takes its seeds.
with_libfuzzer = get_option('libfuzzer')
target_dep = declare_dependency(dependencies: keratin_internal_dep,
  link_with: static_library('target', 'graph_text.c', 'target.c',
    c_args: with_libfuzzer ? '-DWITH_LIBFUZZER' : [],
    dependencies: keratin_internal_dep))
write_seeds = executable('write-seeds', 'seeds.c', link_with: fuzz_lib, dependencies: target_dep)
seeds = custom_target(output: 'seeds',
  command: [write_seeds, '@OUTPUT@', with_libfuzzer ? '1500' : '100'])

foreach name, kind : {'ktg': 'ktg', 'passes': 'ktg', 'safetensors': 'safetensors', 'npy': 'npy'}
  fuzzer = executable('fuzz-' + name, name + '.c', with_libfuzzer ? [] : 'replay.c',
    link_args: with_libfuzzer ? '-fsanitize=fuzzer' : [],
    dependencies: [target_dep, unpooled_arena_dep])
  if not with_libfuzzer
    test('fuzz target ' + name, fuzzer, args: seeds.full_path() / kind, depends: seeds, timeout: 120)
  endif
endforeach
