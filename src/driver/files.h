/* Writing files. */
#ifndef DRIVER_FILES_H
#define DRIVER_FILES_H

#include "codegen/module.h"

/* Writes `pieces` at their offsets, with zeros between. The file appears whole or not at all. On
 * failure `error` has the path and the cause. */
bool write_file(arena *scratch, const char *path, const data_piece *pieces, size_t count,
                text *error);

bool write_bytes(arena *scratch, const char *path, bytes contents, text *error);

/* Makes the folders that `path` lies in, as far as it can; writing reports what is still wrong. */
void make_folders(arena *scratch, const char *path);

#endif
