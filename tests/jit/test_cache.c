/* The folder of objects, with keys and contents that the tests make up. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/cache.h"
#include "folder.h"

static code_cache cache;

static void open_cache(void) {
    enter_empty_folder();
    cache = cache_open("cache");
}

TestSuite(cache, .init = open_cache, .fini = remove_folder);

enum { SMALL = 1000, THIRD_OF_SHARD = CACHE_SHARD_BYTES / 3 - CACHE_BLOCK_BYTES };

/* All keys lie in the shard 00, and an object has its number in every byte. */
static digest key_for(int number) {
    return (digest){{0, (uint8_t)number}};
}

static const char *path_for(int number) {
    static char paths[256][80];
    snprintf(paths[number], sizeof *paths, "cache/00/00%02x%060d", number, 0);
    return paths[number];
}

static void keep(int number, size_t size) {
    char *data = memset(malloc(size), number, size);
    digest key = key_for(number);
    cache_keep(cache, &key, (bytes){data, size});
    free(data);
}

/* 0 for a miss, and -1 for wrong contents. */
static long found_size(int number) {
    digest key = key_for(number);
    bytes object = cache_find(cache, &key);
    long size = (long)object.size;
    for (size_t i = 0; i < object.size; i++)
        if (object.data[i] != number) size = -1;
    free((void *)object.data);
    return size;
}

static void set_last_use(const char *path, time_t seconds) {
    const struct timespec times[] = {{seconds}, {seconds}};
    cr_assert_eq(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void make_file(const char *path, off_t size) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    cr_assert(file >= 0 && ftruncate(file, size) == 0 && close(file) == 0);
}

Test(cache, gives_back_what_it_kept) {
    cr_expect_eq(found_size(1), 0);
    keep(1, SMALL);
    cr_expect_eq(found_size(1), SMALL);
    cr_expect_eq(found_size(2), 0);
}

Test(cache, a_change_of_any_byte_is_a_miss) {
    keep(1, 8);
    int file = open(path_for(1), O_RDWR);
    for (off_t place = 0; place < 8 + (off_t)sizeof(digest); place++) {
        char byte;
        cr_assert_eq(pread(file, &byte, 1, place), 1);
        cr_assert_eq(pwrite(file, &(char){byte ^ 4}, 1, place), 1);
        cr_expect_eq(found_size(1), 0);
        cr_assert_eq(pwrite(file, &byte, 1, place), 1);
        cr_expect_eq(found_size(1), 8);
    }
}

Test(cache, an_entry_of_another_length_is_a_miss_and_is_replaced) {
    const off_t lengths[] = {0, 1, sizeof(digest), SMALL, 2 * SMALL, (off_t)1 << 32};
    keep(1, SMALL);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        make_file(path_for(1), lengths[i]);
        cr_expect_eq(found_size(1), 0);
        keep(1, SMALL);
        cr_expect_eq(found_size(1), SMALL);
    }
}

Test(cache, another_entry_or_a_pipe_in_its_place_is_a_miss) {
    keep(1, SMALL);
    cr_assert_eq(rename(path_for(1), path_for(2)), 0);
    cr_expect_eq(found_size(2), 0);
    cr_assert_eq(mkfifo(path_for(1), 0600), 0);
    cr_expect_eq(found_size(1), 0);
}

Test(cache, the_least_recently_used_entry_goes) {
    for (int number = 1; number <= 3; number++) {
        keep(number, THIRD_OF_SHARD);
        set_last_use(path_for(number), number);
    }
    cr_expect_eq(found_size(1), THIRD_OF_SHARD);
    keep(4, THIRD_OF_SHARD);
    for (int number = 1; number <= 4; number++)
        cr_expect_eq(found_size(number), number == 2 ? 0 : THIRD_OF_SHARD);
}

Test(cache, a_dead_writers_draft_goes_and_other_files_stay) {
    keep(1, SMALL);
    char draft[96];
    snprintf(draft, sizeof draft, "%s.12.34", path_for(2));
    const char *strangers[] = {draft, "cache/00/notes.txt"};
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        make_file(strangers[i], CACHE_SHARD_BYTES);
        set_last_use(strangers[i], 1);
    }
    keep(3, SMALL);
    cr_expect_neq(access(draft, F_OK), 0);
    cr_expect_eq(access("cache/00/notes.txt", F_OK), 0);
    cr_expect_eq(found_size(1), SMALL);
}

Test(cache, an_object_over_the_limit_displaces_nothing) {
    keep(1, SMALL);
    keep(2, CACHE_SHARD_BYTES);
    cr_expect_eq(count_matches("cache/*/*"), 1);
    cr_expect_eq(found_size(1), SMALL);
}

Test(cache, what_others_can_write_is_not_trusted) {
    keep(1, SMALL);
    const char *paths[] = {"cache", "cache/00", path_for(1)};
    const mode_t modes[] = {0720, 0702, 01777, 0755};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        for (size_t j = 0; j < COUNT_OF(modes); j++) {
            cr_assert_eq(chmod(paths[i], modes[j]), 0);
            cache_close(cache);
            cache = cache_open("cache");
            cr_expect_eq(found_size(1), modes[j] == 0755 ? SMALL : 0, "%s %o", paths[i], modes[j]);
        }
}

Test(cache, it_trusts_its_own_files_under_any_umask) {
    umask(0);
    cache = cache_open("other");
    keep(1, SMALL);
    cr_expect_eq(found_size(1), SMALL);
}

/* The objects do not all fit, so the processes also remove each other's entries and drafts. */
Test(cache, processes_that_race_see_whole_entries_or_none) {
    enum { PROCESSES = 4, ROUNDS = 12, KEYS = 5, SIZE = CACHE_SHARD_BYTES / KEYS };
    for (int process = 0; process < PROCESSES; process++) {
        if (fork()) continue;
        for (int round = 0; round < ROUNDS; round++) {
            keep(1 + round % KEYS, SIZE);
            long size = found_size(1 + (round + process) % KEYS);
            if (size != 0 && size != SIZE) _exit(1);
        }
        _exit(0);
    }
    for (int process = 0, status; process < PROCESSES; process++)
        cr_expect(wait(&status) > 0 && status == 0);
    cr_expect_eq(count_matches("cache/00/*.*"), 0, "a draft is left");
    keep(KEYS + 1, SIZE);
    cr_expect_eq(found_size(KEYS + 1), SIZE);
    cr_expect_lt(count_matches("cache/00/*"), KEYS);
}
