#include "support/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char chars[PATH_MAX + NAME_MAX + 2];
} path_text;

static path_text place_of(const file_set *set, size_t index) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%.*s%s", (int)set->parent_length, set->folder,
             set->names[index]);
    return path;
}

static path_text draft_of(const file_set *set, size_t index) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%s/%s", set->folder, set->names[index]);
    return path;
}

/* Where the old file waits until all the new ones are in place. */
static path_text backup_of(const file_set *set, size_t index) {
    path_text path;
    snprintf(path.chars, sizeof path.chars, "%s/old %zu", set->folder, index);
    return path;
}

static bool refuse(const char *path, const char *cause, text *error) {
    text_printf(error, "cannot write '%s': %s", path, cause);
    return false;
}

static const char *make_folder(file_set *set, const char *path, size_t parent_length) {
    set->parent_length = parent_length;
    size_t length = (size_t)snprintf(set->folder, sizeof set->folder, "%.*skeratin.part.XXXXXX",
                                     (int)parent_length, path);
    int cause = length >= sizeof set->folder ? ENAMETOOLONG : mkdtemp(set->folder) ? 0 : errno;
    if (cause) *set->folder = '\0';
    return cause ? strerror(cause) : NULL;
}

/* Some file systems do not tell the cases apart. */
static const char *name_refusal(const file_set *set, const char *name) {
    if (strlen(name) > NAME_MAX) return strerror(ENAMETOOLONG);
    for (size_t i = 0; i < set->count; i++)
        if (strcasecmp(set->names[i], name) == 0) return "two of the files would have this name";
    return set->count == FILE_SET_CAPACITY ? "there are too many files" : NULL;
}

const char *file_set_add(file_set *set, arena *memory, const char *path, text *error) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *cause = name_refusal(set, name);
    if (!cause && !*set->folder) cause = make_folder(set, path, (size_t)(name - path));
    if (cause) {
        refuse(path, cause, error);
        return NULL;
    }
    memcpy(set->names[set->count], name, strlen(name) + 1);
    return arena_string(memory, draft_of(set, set->count++).chars);
}

/* Returns an errno, or 0. */
static int flush_to_disk(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    int cause = file < 0 || fsync(file) != 0 ? errno : 0;
    if (file >= 0) close(file);
    return cause;
}

/* Does all that may fail slowly, while no file has changed yet. */
static bool finish_draft(const file_set *set, size_t index, text *error) {
    path_text place = place_of(set, index), draft = draft_of(set, index);
    struct stat old;
    bool exists = stat(place.chars, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return refuse(place.chars, "it is not a regular file", error);
    int cause = flush_to_disk(draft.chars);
    if (exists) chmod(draft.chars, old.st_mode & 0777);
    return !cause || refuse(place.chars, strerror(cause), error);
}

/* A second link keeps the old file in its place meanwhile, where the file system has links. */
static bool move_in(const file_set *set, size_t index, text *error) {
    path_text place = place_of(set, index), backup = backup_of(set, index);
    bool is_kept = linkat(AT_FDCWD, place.chars, AT_FDCWD, backup.chars, 0) == 0 ||
                   rename(place.chars, backup.chars) == 0 || errno == ENOENT;
    if (is_kept && rename(draft_of(set, index).chars, place.chars) == 0) return true;
    refuse(place.chars, strerror(errno), error);
    rename(backup.chars, place.chars);
    return false;
}

static void move_back(const file_set *set, size_t index) {
    path_text place = place_of(set, index);
    if (rename(backup_of(set, index).chars, place.chars) != 0 && errno == ENOENT)
        unlink(place.chars);
}

bool file_set_commit(file_set *set, text *error) {
    for (size_t i = 0; i < set->count; i++)
        if (!finish_draft(set, i, error)) return false;

    sigset_t all, before; /* Ctrl-C waits for the few renames */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    size_t moved = 0;
    while (moved < set->count && move_in(set, moved, error))
        moved++;
    bool is_whole = moved == set->count;
    while (!is_whole && moved)
        move_back(set, --moved);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    path_text folder;
    snprintf(folder.chars, sizeof folder.chars, "%.*s.", (int)set->parent_length, set->folder);
    flush_to_disk(folder.chars); /* not every file system can */
    return is_whole;
}

void file_set_close(file_set *set, char *message) {
    if (!*set->folder) return;
    for (size_t i = 0; i < set->count; i++) {
        unlink(draft_of(set, i).chars);
        unlink(backup_of(set, i).chars);
    }
    rmdir(set->folder);

    const char *own_name = set->folder + set->parent_length;
    for (char *at; (at = strstr(message, own_name));) {
        const char *rest = at + strlen(own_name);
        rest += *rest == '/';
        memmove(at, rest, strlen(rest) + 1);
    }
}
