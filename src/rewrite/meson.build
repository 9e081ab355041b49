sources += files(
  'convolution_gradient.c',
  'crop.c',
  'freeze.c',
  'invariant.c',
  'reassociate.c',
  'scan_products.c',
  'selections.c',
  'simplify.c',
  'simplify_padded_sums.c',
  'simplify_transposes.c',
  'winograd.c',
)
