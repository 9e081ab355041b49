/* NumPy's .npz: a zip archive of .npy files. */
#ifndef IO_NPZ_H
#define IO_NPZ_H

#include "keratin/runtime.h"

/* By the file's first bytes. False if it cannot be read. */
bool is_zip_archive(const char *path);

/* The array of an archive that has just one. */
kt_array *npz_load_only_array(const char *path, kt_message *error);

#endif
