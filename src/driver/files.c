#include "driver/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_pieces(FILE *file, const data_piece *pieces, size_t count) {
    for (const data_piece *piece = pieces; piece < pieces + count; piece++)
        if (piece->bytes && (fseeko(file, piece->offset, SEEK_SET) != 0 ||
                             fwrite(piece->data, piece->bytes, 1, file) != 1))
            return false;
    return true;
}

bool write_file(arena *scratch, const char *path, const data_piece *pieces, size_t count,
                text *error) {
    const char *draft = text_format(scratch, "%s.%d.%p", path, (int)getpid(), (void *)scratch);
    FILE *file = fopen(draft, "wb");
    bool is_written = file && write_pieces(file, pieces, count);
    if (file && fclose(file) != 0) is_written = false;
    if (is_written && rename(draft, path) == 0) return true;
    text_printf(error, "cannot write '%s': %s", path, strerror(errno));
    remove(draft);
    return false;
}

bool write_bytes(arena *scratch, const char *path, bytes contents, text *error) {
    return contents.data &&
           write_file(scratch, path, &(data_piece){contents.data, 0, (int64_t)contents.size}, 1,
                      error);
}

void make_folders(arena *scratch, const char *path) {
    char *prefix = arena_string(scratch, path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
}
