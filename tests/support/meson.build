# An arena that takes each allocation from the heap. The linker prefers it to the library's own.
unpooled_arena_dep = declare_dependency(
  link_whole: static_library('unpooled-arena', '../../src/support/arena.c',
    c_args: '-DARENA_UNPOOLED', include_directories: internal_includes))

test_support_lib = static_library('test-support', 'differences.c', 'expect.c',
  dependencies: [criterion, keratin_internal_dep])
test_support_dep = declare_dependency(link_with: test_support_lib,
  dependencies: [criterion, keratin_internal_dep])
