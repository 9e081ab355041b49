fs = import('fs')
venv_python = meson.project_source_root() / '.venv/bin/python'
python = find_program(fs.exists(venv_python) ? venv_python : 'python3')

# With this on PYTHONPATH, `import keratin` works without installing.
python_path = meson.current_build_dir()
subdir('keratin')
