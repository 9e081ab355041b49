# With -Dlibfuzzer=true these are fuzzers, which scripts/fuzz-readers runs. Otherwise they are tests
# that each target takes its seeds.
with_libfuzzer = get_option('libfuzzer')
target_dep = declare_dependency(dependencies: keratin_internal_dep,
  link_with: static_library('target', 'target.c', dependencies: keratin_internal_dep))
write_seeds = executable('write-seeds', 'seeds.c', link_with: fuzz_lib, dependencies: target_dep)
seeds = custom_target(output: 'seeds',
  command: [write_seeds, '@OUTPUT@', with_libfuzzer ? '1500' : '100'])

# The mutators are not under test, and coverage of them would only mislead the fuzzer.
mutator_args = with_libfuzzer ? '-fno-sanitize=fuzzer-no-link' : []
mutators = {'ktg': static_library('ktg-mutator', 'ktg_mutator.c', c_args: mutator_args,
  dependencies: keratin_internal_dep)}
formats = {'ktg': 'ktg', 'passes': 'ktg', 'safetensors': 'safetensors', 'npy': 'npy'}
formats += {'npz': 'npz', 'shards': 'shards', 'cache': 'cache'}
formats += {'examples': 'examples', 'resume': 'resume'}
if with_onnx
  mutators += {'onnx': static_library('onnx-mutator', 'onnx_mutator.c', onnx_messages[1],
    c_args: mutator_args, dependencies: keratin_internal_dep)}
  formats += {'onnx': 'onnx'}
endif

foreach name, format : formats
  fuzzer = executable('fuzz-' + name, name + '.c', with_libfuzzer ? [] : 'replay.c',
    link_args: with_libfuzzer ? '-fsanitize=fuzzer' : [],
    link_whole: with_libfuzzer ? mutators.get(format, []) : [],
    dependencies: [target_dep, unpooled_arena_dep])
  # The seeds for ONNX need a Python package that only the script installs.
  if not with_libfuzzer and name != 'onnx'
    test('fuzz target ' + name, fuzzer, args: seeds.full_path() / format, depends: seeds,
      timeout: 120)
  endif
endforeach
