test('cli', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: python_env + {'KERATIN_COMMAND': keratin_command.full_path()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
