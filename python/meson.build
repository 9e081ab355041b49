fs = import('fs')
venv_python = meson.project_source_root() / '.venv/bin/python'
python = find_program(fs.exists(venv_python) ? venv_python : 'python3')

# With this on PYTHONPATH, `import keratin` works without installing.
python_path = meson.current_build_dir()

python_install = {'install': get_option('python') == 'install', 'install_tag': 'python-runtime'}
site_packages = ''
if python_install['install']
  site_packages = import('python').find_installation(pure: false).get_install_dir()
endif

python_package = []
foreach file : ['_keratin_command.py', '_keratin_hook.py', 'keratin.pth']
  python_package += fs.copyfile(file, kwargs: python_install + {'install_dir': site_packages})
endforeach
subdir('keratin')
subdir('keras_keratin')
alias_target('python-package', python_package)
