if get_option('b_sanitize') != 'none'
  message('Leaving out the Python tests: Python cannot load a library built with sanitizers')
  subdir_done()
endif
foreach module : ['numpy', 'cffi', 'safetensors', 'pytest']
  if run_command(python, '-c', 'import ' + module, check: false).returncode() != 0
    message('Leaving out the Python tests: @0@ lacks @1@'.format(python.full_path(), module))
    subdir_done()
  endif
endforeach

python_env = {'PYTHONPATH': python_path}
python_needs = python_package
if with_samples
  python_env += {'KERATIN_OP_LIBRARY': op_library.full_path()}
  python_needs += op_library
endif

keras2 = meson.project_source_root() / 'tests/keras2'
python_tests = {
  'keras2': [keras2 / 'replay.py', keras2, 'keratin', '--skip-tag', 'quirk'],
  'binding': ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
}
foreach name, arguments : python_tests
  foreach way : ['interpreter', 'jit']
    test('@0@-@1@'.format(name, way), python,
      args: arguments,
      env: python_env + {'KERATIN_EVAL': way},
      depends: python_needs,
      suite: 'python',
      timeout: 600)
  endforeach
endforeach
test('growth', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.project_source_root() / 'tests/growth'],
  env: python_env,
  depends: python_needs,
  suite: 'python',
  timeout: 600)
python_is_ready = true
