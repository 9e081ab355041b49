sources += files(
  'arena.c',
  'file_set.c',
  'map.c',
  'text.c',
  'vector.c',
)
