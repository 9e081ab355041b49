test('release', python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: python_env + {'KERATIN_BUILD': meson.project_build_root()},
  depends: [python_needs, keratin_command],
  suite: 'python',
  timeout: 300)
