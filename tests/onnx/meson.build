if not with_onnx or run_command(python, '-c', 'import onnx', check: false).returncode() != 0
  message('Leaving out the ONNX tests: they need the importer, and the Python package onnx')
  subdir_done()
endif
test('onnx', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: python_env + {'KERATIN_COMMAND': keratin_command.full_path()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
