/* Writing files. */
#ifndef DRIVER_FILES_H
#define DRIVER_FILES_H

#include "codegen/module.h"

/* A file appears whole or not at all. On failure `error` has the path and the cause. */
bool write_bytes(arena *scratch, const char *path, bytes contents, text *error);

/* A new name beside `path`, for a file that is not whole yet. */
const char *draft_path(arena *scratch, const char *path);

/* Creates a draft of so many bytes, to learn whether the disk has the room. */
bool reserve_draft(const char *draft, const char *path, int64_t size, text *error);

/* Writes `pieces` into a draft, at their offsets from `start`, and renames it to `path`. */
bool finish_draft(const char *draft, const char *path, int64_t start, const data_piece *pieces,
                  size_t count, text *error);

/* Makes the folders that `path` lies in, as far as it can; writing reports what is still wrong. */
void make_folders(arena *scratch, const char *path);

#endif
