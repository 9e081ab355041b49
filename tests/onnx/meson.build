has_packages = run_command(python, '-c', 'import onnx, onnxruntime', check: false).returncode() == 0
if not with_onnx or not has_packages
  message('Leaving out the ONNX tests: they need the importer, and the packages onnx and onnxruntime')
  subdir_done()
endif
test('onnx', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: python_env + {'KERATIN_COMMAND': keratin_command.full_path()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
test('onnx-ops', python,
  args: files('compare_ops.py'),
  env: python_env + {'KERATIN_COMMAND': keratin_command.full_path()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
