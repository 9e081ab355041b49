/* Files and the environment. Define KT_RT_NO_OS where there is no POSIX. */
#include "runtime/internal.h"

#ifndef KT_RT_NO_OS

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *kt_rt_os_setting(const char *name) {
    return getenv(name);
}

void kt_rt_os_yield(void) {
    sched_yield();
}

static const char os_not_regular[] = "it is not a regular file";

const char *kt_rt_os_open_file(const char *path, FILE **file, uint64_t *bytes) {
    struct stat facts;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would wait */
    if (descriptor < 0) return strerror(errno);
    bool is_regular = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    *file = is_regular ? fdopen(descriptor, "rb") : NULL;
    if (!*file) {
        close(descriptor);
        return is_regular ? kt_rt_out_of_memory : os_not_regular;
    }
    *bytes = (uint64_t)facts.st_size;
    return NULL;
}

/* This and the next return an errno, or 0. */
static int os_fill_file(int descriptor, kt_rt_file_writer *writer, const void *context) {
    FILE *file = fdopen(descriptor, "wb");
    if (!file) {
        close(descriptor);
        return ENOMEM;
    }
    writer(file, context);
    int cause = ferror(file) || fflush(file) != 0 || fsync(descriptor) != 0 ? errno : 0;
    return fclose(file) != 0 && !cause ? errno : cause;
}

/* Names the draft for this process, passing over those of other threads and of killed saves. */
static int os_create_draft(const char *path, char *draft, size_t room, int *descriptor) {
    for (unsigned attempt = 0;; attempt++) {
        snprintf(draft, room, "%s.%ld-%u.part", path, (long)getpid(), attempt);
        *descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (*descriptor >= 0) return 0;
        if (errno != EEXIST) return errno;
    }
}

const char *kt_rt_os_replace_file(const char *path, kt_rt_file_writer *writer,
                                  const void *context) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) return os_not_regular;
    size_t room = strlen(path) + 48;
    char *draft = malloc(room);
    if (!draft) return kt_rt_out_of_memory;

    int descriptor, cause = os_create_draft(path, draft, room, &descriptor);
    if (!cause) {
        if (exists) fchmod(descriptor, old.st_mode & 0777);
        cause = os_fill_file(descriptor, writer, context);
        if (!cause && rename(draft, path) != 0) cause = errno;
        if (cause) remove(draft);
    }
    free(draft);
    return cause ? strerror(cause) : NULL;
}

#else

const char *kt_rt_os_setting(const char *name) {
    (void)name;
    return NULL;
}

void kt_rt_os_yield(void) {
}

static const char os_no_files[] = "the runtime was built with KT_RT_NO_OS";

const char *kt_rt_os_open_file(const char *path, FILE **file, uint64_t *bytes) {
    (void)path, (void)file, (void)bytes;
    return os_no_files;
}

const char *kt_rt_os_replace_file(const char *path, kt_rt_file_writer *writer,
                                  const void *context) {
    (void)path, (void)writer, (void)context;
    return os_no_files;
}

#endif
