#include "folder.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/arena.h"

static char folder[] = "/tmp/keratin tést XXXXXX";
static arena memory;

void enter_empty_folder(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static size_t visit_files(int (*visit)(const char *)) {
    size_t count = 0;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.') continue;
        count++;
        if (visit) visit(entry->d_name);
    }
    if (listing) closedir(listing);
    return count;
}

void remove_folder(void) {
    visit_files(remove);
    rmdir(folder);
    arena_free(&memory);
}

size_t count_files(void) {
    return visit_files(NULL);
}

contents read_whole(const char *path) {
    FILE *file = fopen(path, "rb");
    cr_assert(file && fseek(file, 0, SEEK_END) == 0, "cannot read %s", path);
    size_t size = (size_t)ftell(file);
    char *data = arena_alloc(&memory, size + 1, 1);
    rewind(file);
    cr_assert_eq(fread(data, 1, size, file), size);
    fclose(file);
    return (contents){data, size};
}

void write_whole(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

bool same_files(const char *a, const char *b) {
    contents x = read_whole(a), y = read_whole(b);
    return x.size == y.size && memcmp(x.data, y.data, x.size) == 0;
}
