#include "driver/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool give_up(const char *draft, const char *path, int cause, text *error) {
    text_printf(error, "cannot write '%s': %s", path, strerror(cause));
    remove(draft);
    return false;
}

const char *draft_path(arena *scratch, const char *path) {
    return text_format(scratch, "%s.%d.%p", path, (int)getpid(), (void *)scratch);
}

bool reserve_draft(const char *draft, const char *path, int64_t size, text *error) {
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) return give_up(draft, path, errno, error);
    int cause = size ? posix_fallocate(file, 0, size) : 0;
    close(file);
    return !cause || give_up(draft, path, cause, error);
}

bool finish_draft(const char *draft, const char *path, int64_t start, const data_piece *pieces,
                  size_t count, text *error) {
    FILE *file = fopen(draft, "r+b");
    bool ok = file;
    for (size_t i = 0; i < count && ok; i++)
        ok = fseeko(file, start + pieces[i].offset, SEEK_SET) == 0 &&
             (!pieces[i].bytes || fwrite(pieces[i].data, pieces[i].bytes, 1, file) == 1);
    if (file && fclose(file) != 0) ok = false;
    return (ok && rename(draft, path) == 0) || give_up(draft, path, errno, error);
}

bool write_bytes(arena *scratch, const char *path, bytes contents, text *error) {
    const char *draft = draft_path(scratch, path);
    data_piece all = {contents.data, 0, (int64_t)contents.size};
    return contents.data && reserve_draft(draft, path, 0, error) &&
           finish_draft(draft, path, 0, &all, 1, error);
}

void make_folders(arena *scratch, const char *path) {
    char *prefix = arena_string(scratch, path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
}
