/* Keeping the command from writing over what it has read. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

struct source {
    char *path, *role;
    struct source *earlier;
};

void note_source(const request *r, const char *path, const char *role, const char *owner) {
    for (const source *known = *r->sources; known; known = known->earlier)
        if (strcmp(known->path, path) == 0 && !strncmp(known->role, role, strlen(role))) return;
    source *added = allocate(1, sizeof *added);
    *added = (source){format_text("%s", path),
                      owner ? format_text("%s '%s'", role, owner) : format_text("%s", role),
                      *r->sources};
    *r->sources = added;
}

void note_model_values(void *user, const char *path) {
    const request *r = user;
    note_source(r, path, "holds the values of", r->model);
}

void free_sources(source *last) {
    for (source *earlier; last; last = earlier) {
        earlier = last->earlier;
        free(last->path);
        free(last->role);
        free(last);
    }
}

static bool is_same_inode(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *folder_of(const char *path) {
    return format_text("%.*s.", (int)(base_name(path) - path), path);
}

bool is_same_file(const char *a, const char *b) {
    char *folders[] = {folder_of(a), folder_of(b)};
    bool is_same_place =
        strcmp(base_name(a), base_name(b)) == 0 && is_same_inode(folders[0], folders[1]);
    free(folders[0]);
    free(folders[1]);
    return is_same_place || is_same_inode(a, b);
}

void protect_sources(const request *r, const char *output, const char *allowed_role) {
    for (const source *read = *r->sources; read; read = read->earlier)
        if (!(allowed_role && strcmp(read->role, allowed_role) == 0) &&
            is_same_file(output, read->path))
            fail("'%s' %s; write to another name or folder", output, read->role);
}
