sources += files(
  'convert.c',
  'npy.c',
  'npz.c',
)
