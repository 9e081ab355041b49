deploy_models = declare_dependency(dependencies: keratin_dep,
  link_with: static_library('deploy-models', 'models.c', dependencies: keratin_dep))
generate_model = executable('generate', 'generate.c', dependencies: deploy_models)
dense = custom_target('dense', output: ['dense.o', 'dense.h'],
  command: [generate_model, 'dense', '@OUTDIR@/dense', 'installed'])

# The objects call a runtime of their own here, whose allocations heap.c counts.
deploy_tests = executable('deploy-tests', dense,
  'test_accessors.c', 'test_hosts.c', 'test_options.c', 'test_streaming.c', '../runtime/heap.c',
  include_directories: internal_includes,
  link_whole: runtime_lib,
  dependencies: [deploy_models, amp_dep, net_dep, keratin_rt_dep, criterion],
  link_args: ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc'])
test('deploy', deploy_tests, timeout: 120)

# The rest measures memory, or links with the plain C compiler, and so cannot have sanitizers.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

footprint_tests = executable('footprint-tests', 'test_footprint.c',
  dependencies: [keratin_dep, criterion])
test('footprint', footprint_tests, suite: 'slow', timeout: 300)

objects_script = find_program('objects.sh')
foreach case : ['two_models', 'link_lines', 'llvm_text', 'self_test_notices', 'header', 'runtime',
    'old_cpus', 'aarch64', 'macos', 'windows']
  test('objects ' + case, objects_script, args: [generate_model, case],
    suite: 'slow', timeout: 300)
endforeach

hosts_script = find_program('hosts.sh')
foreach case : ['thread_flags', 'unloading', 'few_threads', 'bound_by_openmp', 'backtrace',
    'landing_pads', 'single_lane_stores']
  test('hosts ' + case, hosts_script, args: [generate_model, case], suite: 'slow', timeout: 300)
endforeach

levels_script = find_program('levels.sh')
foreach case : ['only_for_bytes', 'instructions', 'open_sizes', 'x86_dispatch', 'arm_dispatch']
  test('levels ' + case, levels_script, args: [generate_model, case], suite: 'slow', timeout: 300)
endforeach

install_script = find_program('install.sh')
foreach case : ['with_pkg_config', 'with_link_line', 'with_cmake', 'as_subproject']
  test('install ' + case, install_script, args: [meson.global_build_root(), case],
    suite: 'slow', timeout: 600)
endforeach
