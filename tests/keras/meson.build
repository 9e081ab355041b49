if not python_is_ready or run_command(python, '-c',
    'import importlib.util as u; assert u.find_spec("keras")', check: false).returncode() != 0
  message('Leaving out the Keras tests: they need the Python tests, and keras')
  subdir_done()
endif

test('keras', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {'PYTHONPATH': python_path},
  depends: python_package,
  suite: 'python',
  timeout: 600)
keras_is_ready = true
