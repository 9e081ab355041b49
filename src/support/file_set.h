/* Files of one folder that are replaced together or not at all.
 *
 * They are written into a folder of drafts beside their places, and moved once all are whole. A set
 * owns no memory, so it can be discarded after any failure. It starts zeroed. */
#ifndef SUPPORT_FILE_SET_H
#define SUPPORT_FILE_SET_H

#include <limits.h>

#include "support/text.h"

enum { FILE_SET_CAPACITY = 8 };

typedef struct file_set {
    char folder[PATH_MAX]; /* of the drafts; empty until the first file is added */
    size_t parent_length;  /* of the part of that path which leads to the files themselves */
    char names[FILE_SET_CAPACITY][NAME_MAX + 1];
    size_t count;
} file_set;

/* Where to write what is to become `path`. NULL on failure, with the reason in `error`. */
const char *file_set_add(file_set *set, arena *memory, const char *path, text *error);

/* Moves the drafts to their places. If it cannot, the old files stay, and `error` says why. */
bool file_set_commit(file_set *set, text *error);

/* Deletes the folder of drafts, and rewrites each draft's path in `message` as that of its file. */
void file_set_close(file_set *set, char *message);

#endif
