#define _GNU_SOURCE /* for nftw */
#include "folder.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/keratin caché XXXXXX";

void enter_empty_folder(void) {
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    unsetenv("KERATIN_CACHE");
}

static int remove_path(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void remove_folder(void) {
    nftw(folder, remove_path, 8, FTW_DEPTH | FTW_PHYS);
}

static char first[PATH_MAX];

size_t count_matches(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count) snprintf(first, sizeof first, "%s", found.gl_pathv[0]);
    globfree(&found);
    return count;
}

const char *first_match(const char *pattern) {
    cr_assert(count_matches(pattern), "nothing matches %s", pattern);
    return first;
}
