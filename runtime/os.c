/* Files and the environment, on POSIX and where there is no operating system. */
#if !defined(_GNU_SOURCE) && defined(__linux__)
#define _GNU_SOURCE /* for madvise */
#endif
#include "runtime/internal.h"

#ifdef KT_RT_POSIX

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

const char *kt_rt_os_read_file(FILE *file, uint64_t offset, void *data, size_t bytes) {
    enum { LARGEST_READ = 1 << 30 }; /* macOS refuses 2 GB */
    for (size_t done = 0; done < bytes;) {
        size_t wanted = bytes - done < LARGEST_READ ? bytes - done : LARGEST_READ;
        ssize_t got = pread(fileno(file), (char *)data + done, wanted, (off_t)(offset + done));
        if (!got) return "the file shrank while it was being read";
        if (got < 0 && errno != EINTR) return strerror(errno);
        if (got > 0) done += (size_t)got;
    }
    return NULL;
}

typedef struct {
    void *start;
    size_t bytes;
} os_mapping;

static void os_unmap(void *user) {
    os_mapping *mapping = user;
    munmap(mapping->start, mapping->bytes);
    free(mapping);
}

const char *kt_rt_os_map_file(FILE *file, uint64_t bytes, kt_array **contents) {
    os_mapping *mapping = bytes <= PTRDIFF_MAX ? malloc(sizeof *mapping) : NULL;
    if (!mapping) return kt_rt_out_of_memory;
    mapping->bytes = (size_t)bytes;
    mapping->start =
        mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);
    if (mapping->start == MAP_FAILED) {
        const char *cause = errno == ENOMEM ? kt_rt_out_of_memory : strerror(errno);
        free(mapping);
        return cause;
    }
    *contents =
        kt_array_wrap(KT_U8, 1, &(int64_t){(int64_t)bytes}, mapping->start, os_unmap, mapping);
    if (!*contents) os_unmap(mapping);
    return *contents ? NULL : kt_rt_out_of_memory;
}

/* A page at either end may also hold a neighbour, which may have been written. */
void kt_rt_os_drop_pages(void *data, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = (size_t)(-(uintptr_t)data % page);
    if (bytes >= skipped + page)
        madvise((char *)data + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
}

/* The new name is in place by now, and some file systems cannot sync a folder, so this cannot
 * fail. */
static void os_sync_folder_of(char *path) {
    char *slash = strrchr(path, '/');
    if (slash) slash[1] = '\0';
    int descriptor = open(slash ? path : ".", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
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
        if (cause)
            remove(draft);
        else
            os_sync_folder_of(draft);
    }
    free(draft);
    return cause ? strerror(cause) : NULL;
}

#elif defined(KT_RT_NO_OS)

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

const char *kt_rt_os_read_file(FILE *file, uint64_t offset, void *data, size_t bytes) {
    (void)file, (void)offset, (void)data, (void)bytes;
    return os_no_files;
}

const char *kt_rt_os_map_file(FILE *file, uint64_t bytes, kt_array **contents) {
    (void)file, (void)bytes, (void)contents;
    return os_no_files;
}

void kt_rt_os_drop_pages(void *data, size_t bytes) {
    (void)data, (void)bytes;
}

const char *kt_rt_os_replace_file(const char *path, kt_rt_file_writer *writer,
                                  const void *context) {
    (void)path, (void)writer, (void)context;
    return os_no_files;
}

#endif
