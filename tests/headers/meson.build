compile_alone = find_program('compile_alone.sh')
include_folder = meson.project_source_root() / 'include'

test('headers as C', compile_alone,
  args: [include_folder, cc.cmd_array(), '-x', 'c', '-std=c99'])

cxx = find_program('g++', 'clang++', required: false)
if cxx.found()
  test('headers as C++', compile_alone,
    args: [include_folder, cxx.full_path(), '-x', 'c++', '-std=c++11'])
endif

foreach name : ['g++', 'clang++']
  compiler = find_program(name, required: false)
  # The script links with the plain compiler, which a library with sanitizers does not allow.
  if compiler.found() and get_option('b_sanitize') == 'none'
    test('macros in ' + name.replace('++', 'xx'), find_program('cxx.sh'), timeout: 120,
      args: [meson.project_source_root(), keratin_lib, keratin_command, compiler.full_path()])
  endif
endforeach

if cc.get_id() == 'clang' or cc.version().version_compare('>=12')
  test('a bare zero warns', find_program('bare_zero.sh'), args: [include_folder, cc.cmd_array()])
endif

test('includes run one way', find_program('one_way.sh'), args: [meson.project_source_root()])
