sources += files(
  'arena.c',
  'map.c',
  'text.c',
  'vector.c',
)
