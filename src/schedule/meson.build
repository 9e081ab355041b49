sources += files(
  'chain.c',
  'commit.c',
  'fuse.c',
  'hoist.c',
  'loops.c',
  'memory.c',
  'pack.c',
  'split.c',
  'threads.c',
  'tile.c',
  'tile_model.c',
)
