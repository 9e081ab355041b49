if not find_program('mpirun', required: false).found()
  message('Leaving out the tests of several ranks: there is no mpirun')
  subdir_done()
endif
launch = find_program('launch.sh')

generate_replica = executable('generate', 'generate.c', 'model.c', dependencies: keratin_dep)
replica = custom_target('replica', output: ['replica.o', 'replica.h'],
  command: [generate_replica, '@OUTDIR@/replica.ktg', '@OUTDIR@/replica'])
rank_tests = executable('rank-tests', replica,
  'job.c', 'model.c', 'test_collectives.c', 'test_training.c',
  dependencies: [keratin_dep, keratin_mpi_dep, mpi.as_system(), libm])
foreach ranks : ['2', '3']
  test(ranks + ' ranks', launch, args: [ranks, rank_tests], suite: 'distributed', timeout: 300)
endforeach

test('MPI thread level', launch, suite: 'distributed', timeout: 120,
  args: ['2', executable('thread-level', 'thread_level.c',
    dependencies: [keratin_dep, keratin_mpi_dep, mpi.as_system(), dependency('threads')])])

test('keratin-bench-ranks runs', launch, args: ['2', keratin_bench_ranks, 'train-tiny', '1'],
  suite: 'distributed', timeout: 120)

# scripts/test-ranks has the slower ones.
if keras_is_ready
  test('keras on 2 ranks', launch, args: ['2', python.full_path(), files('fit.py')],
    env: {'PYTHONPATH': python_path}, depends: python_package, suite: ['distributed', 'python'],
    timeout: 600)
endif
