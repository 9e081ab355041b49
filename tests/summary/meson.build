summary_tests = executable('test-summary', 'test_failures.c', '../io/folder.c',
  dependencies: [keratin_summary_dep, test_support_dep])
test('summary', summary_tests)

if not python_is_ready or not with_samples
  subdir_done()
endif
if run_command(python, '-c', 'import tensorboard', check: false).returncode() != 0
  message('Leaving out the test of event files: @0@ lacks tensorboard'.format(python.full_path()))
  subdir_done()
endif

# The library as Python can load it. Its link shows that libc is all that it needs.
loadable_summary = shared_library('loadable-summary', link_whole: summary_lib)
test('tensorboard', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {
    'KERATIN_SUMMARY': loadable_summary.full_path(),
    'KERATIN_MAKE_DATASET': make_dataset.full_path(),
    'KERATIN_SAMPLE': fashion_aot.full_path(),
  },
  depends: [loadable_summary, make_dataset, fashion_aot],
  suite: 'python',
  timeout: 300)
