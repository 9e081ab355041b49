/* Writing files. On failure `error` has the path and the cause. */
#ifndef DRIVER_FILES_H
#define DRIVER_FILES_H

#include "codegen/module.h"

/* Fails without a word for contents that are NULL, whose maker has given the cause. */
bool write_bytes(const char *path, bytes contents, text *error);

/* Creates a file of so many bytes, to learn whether the disk has the room. */
bool reserve_file(const char *path, int64_t size, text *error);

/* Writes `pieces` into a file that exists, at their offsets from `start`. */
bool write_pieces(const char *path, int64_t start, const data_piece *pieces, size_t count,
                  text *error);

/* Makes the folders that `path` lies in, as far as it can; writing reports what is still wrong. */
void make_folders(arena *scratch, const char *path);

#endif
