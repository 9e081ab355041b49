test_support_lib = static_library('test-support', 'differences.c', 'expect.c',
  dependencies: [criterion, keratin_internal_dep])
test_support_dep = declare_dependency(link_with: test_support_lib,
  dependencies: [criterion, keratin_internal_dep])
