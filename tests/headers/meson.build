compile_alone = find_program('compile_alone.sh')
include_folder = meson.project_source_root() / 'include'

test('headers as C', compile_alone,
  args: [include_folder, cc.cmd_array(), '-x', 'c', '-std=c99'])

cxx = find_program('g++', 'clang++', required: false)
if cxx.found()
  test('headers as C++', compile_alone,
    args: [include_folder, cxx.full_path(), '-x', 'c++', '-std=c++11'])
endif

test('includes run one way', find_program('one_way.sh'), args: [meson.project_source_root()])
