test('docs', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: python_env + {'KERATIN_BUILD': meson.global_build_root()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 600)
