test('fit_line', find_program('sh'),
  args: ['-c', 'line=$("$0") && test "$line" = "y = 2.00x + 1.00"', fit_line], suite: 'samples')

make_dataset = executable('make_dataset', 'make_dataset.c',
  include_directories: sample_includes, dependencies: zlib)
learns = find_program('learns.sh')
foreach sample : [fashion_jit, fashion_aot, fashion_lstm, fashion_transformer]
  # Idle threads that spin would starve the tests that run beside these.
  test(sample.name() + ' learns', learns, args: [make_dataset, sample],
    suite: 'samples', timeout: 120)
endforeach

if get_option('b_sanitize') == 'none'
  test('fashion_aot stands alone', find_program('stands_alone.sh'), args: fashion_aot,
    suite: 'samples')
endif

same_bits = executable('same-bits', 'test_same_bits.c',
  dependencies: [classifier_dep, net_dep, criterion, libm])
test('same bits', same_bits, suite: 'samples', timeout: 120)

test('keratin-bench runs', keratin_bench,
  args: ['--rounds=1', '--profile', 'matmul-512', 'train-tiny', 'infer-dscnn', 'gru-13'],
  suite: 'samples', timeout: 120)

test('keratin-bench-workers runs', keratin_bench_workers, args: ['matmul-512', 'infer-tiny'],
  suite: 'samples', timeout: 120)

test('cart_pole learns', cart_pole, suite: 'samples')
test('streaming learns', streaming, suite: 'samples', timeout: 120)
if with_fortran
  test('fortran steers the arm', steer_arm, suite: 'samples')
endif
