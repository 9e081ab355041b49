/* An entry is the file SHARD/KEY, with an object and then a checksum of the key and the object. It
 * is written as SHARD/KEY.WRITER and then renamed. Its time of modification is that of its last
 * use. */
#include "codegen/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "support/vector.h"

enum { KEY_DIGITS = 2 * sizeof(digest) };

typedef struct {
    char chars[KEY_DIGITS + 48];
} entry_name;

static entry_name name_of(const digest *key) {
    entry_name name;
    for (size_t i = 0; i < sizeof key->bytes; i++)
        snprintf(name.chars + 2 * i, 3, "%02x", key->bytes[i]);
    return name;
}

static digest checksum_of(const digest *key, bytes object) {
    const bytes pieces[] = {{(const char *)key, sizeof *key}, object};
    return digest_of(pieces, COUNT_OF(pieces));
}

/* Whoever can write an entry can run code in this process. What is checked is the open file, and
 * all that lies below is reached through it, so nobody can swap it afterwards. */
static int open_trusted(int parent, const char *name, int flags, struct stat *facts) {
    int file = openat(parent, name, flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0) return -1;
    if (fstat(file, facts) == 0 && (facts->st_uid == geteuid() || facts->st_uid == 0) &&
        !(facts->st_mode & (S_IWGRP | S_IWOTH)))
        return file;
    close(file);
    return -1;
}

code_cache cache_open(const char *path) {
    if (!path) return (code_cache){-1};
    mkdir(path, S_IRWXU);
    return (code_cache){open_trusted(AT_FDCWD, path, O_DIRECTORY, &(struct stat){0})};
}

void cache_close(code_cache cache) {
    if (cache.folder >= 0) close(cache.folder);
}

static int open_shard(code_cache cache, const digest *key, bool creates) {
    if (cache.folder < 0) return -1;
    char name[3];
    snprintf(name, sizeof name, "%02x", key->bytes[0] % CACHE_SHARDS);
    if (creates) mkdirat(cache.folder, name, S_IRWXU);
    return open_trusted(cache.folder, name, O_DIRECTORY | O_NOFOLLOW, &(struct stat){0});
}

/* Reading */

static bytes read_entry(int file, off_t size, const digest *key) {
    if (size <= (off_t)sizeof(digest) || size > CACHE_SHARD_BYTES) return (bytes){0};
    char *data = malloc(size);
    bytes object = {data, size - sizeof(digest)};
    if (data && read(file, data, size) == size) {
        digest expected = checksum_of(key, object);
        if (memcmp(data + object.size, &expected, sizeof expected) == 0) return object;
    }
    free(data);
    return (bytes){0};
}

bytes cache_find(code_cache cache, const digest *key) {
    int shard = open_shard(cache, key, false);
    if (shard < 0) return (bytes){0};
    struct stat facts;
    int file = open_trusted(shard, name_of(key).chars, O_NOFOLLOW, &facts);
    close(shard);
    if (file < 0) return (bytes){0};
    bytes object = read_entry(file, facts.st_size, key);
    if (object.data) futimens(file, NULL);
    close(file);
    return object;
}

/* Making room */

typedef struct {
    const char *name;
    struct timespec used;
    int64_t bytes;
} listed_entry;

static int newest_first(const void *left, const void *right) {
    struct timespec a = ((const listed_entry *)left)->used, b = ((const listed_entry *)right)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? 1 : -1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

typedef struct {
    DIR *shard;
    int64_t room; /* for the entries that stay */
} eviction;

/* The draft of a writer that died goes as any entry does. Files of other names are not ours. */
static void evict(arena *scratch, void *context) {
    eviction *e = context;
    VECTOR(listed_entry) entries = {0};
    for (const struct dirent *file; (file = readdir(e->shard));) {
        struct stat facts;
        if (strspn(file->d_name, "0123456789abcdef") != KEY_DIGITS ||
            fstatat(dirfd(e->shard), file->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        listed_entry entry = {arena_string(scratch, file->d_name), facts.st_mtim,
                              round_up(MAX(facts.st_size, 1), CACHE_BLOCK_BYTES)};
        PUSH(scratch, entries, entry);
    }
    if (entries.count) qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    FOR_EACH (entry, entries) {
        e->room -= entry->bytes;
        if (e->room < 0) unlinkat(dirfd(e->shard), entry->name, 0);
    }
}

/* Writing */

/* It does not wait for the disk, since the checksum catches what a crash leaves half written. */
static void write_entry(int shard, const digest *key, bytes object) {
    entry_name name = name_of(key), draft = name;
    struct timespec now; /* containers that share a folder may have the same process ids */
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(draft.chars + KEY_DIGITS, sizeof draft.chars - KEY_DIGITS, ".%ld.%ld", (long)getpid(),
             now.tv_nsec);
    int file =
        openat(shard, draft.chars, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    digest checksum = checksum_of(key, object);
    bool is_whole = write(file, object.data, object.size) == (ssize_t)object.size &&
                    write(file, &checksum, sizeof checksum) == sizeof checksum;
    if (close(file) != 0 || !is_whole || renameat(shard, draft.chars, shard, name.chars) != 0)
        unlinkat(shard, draft.chars, 0);
}

void cache_keep(code_cache cache, const digest *key, bytes object) {
    int64_t size = round_up((int64_t)(object.size + sizeof(digest)), CACHE_BLOCK_BYTES);
    int shard = size <= CACHE_SHARD_BYTES ? open_shard(cache, key, true) : -1;
    if (shard < 0) return;
    eviction e = {fdopendir(shard), CACHE_SHARD_BYTES - size};
    if (!e.shard) {
        close(shard);
        return;
    }
    if (arena_run(evict, &e)) write_entry(shard, key, object);
    closedir(e.shard);
}
