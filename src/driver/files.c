#include "driver/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool give_up(const char *path, int cause, text *error) {
    text_printf(error, "cannot write '%s': %s", path, strerror(cause));
    return false;
}

bool reserve_file(const char *path, int64_t size, text *error) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) return give_up(path, errno, error);
    int cause = size ? posix_fallocate(file, 0, size) : 0;
    close(file);
    return !cause || give_up(path, cause, error);
}

static bool write_piece(FILE *file, const data_piece *piece) {
    if (!piece->layout) return !piece->bytes || fwrite(piece->data, piece->bytes, 1, file) == 1;
    void *packed = calloc(1, piece->bytes);
    if (packed) copy_piece(packed, piece);
    bool ok = packed && fwrite(packed, piece->bytes, 1, file) == 1;
    free(packed);
    return ok;
}

bool write_pieces(const char *path, int64_t start, const data_piece *pieces, size_t count,
                  text *error) {
    FILE *file = fopen(path, "r+b");
    bool ok = file;
    for (size_t i = 0; i < count && ok; i++)
        ok = fseeko(file, start + pieces[i].offset, SEEK_SET) == 0 && write_piece(file, &pieces[i]);
    if (file && fclose(file) != 0) ok = false;
    return ok || give_up(path, errno, error);
}

bool write_bytes(const char *path, bytes contents, text *error) {
    data_piece all = {contents.data, 0, (int64_t)contents.size};
    return contents.data && reserve_file(path, 0, error) && write_pieces(path, 0, &all, 1, error);
}

void make_folders(arena *scratch, const char *path) {
    char *prefix = arena_string(scratch, path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
}
