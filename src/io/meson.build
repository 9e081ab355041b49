sources += files(
  'convert.c',
  'npy.c',
)
