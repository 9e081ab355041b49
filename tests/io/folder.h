/* Each test has a process of its own, and works in an empty folder. */
#ifndef TESTS_IO_FOLDER_H
#define TESTS_IO_FOLDER_H

#include "tests/support/expect.h"

void enter_empty_folder(void);
void remove_folder(void);
size_t count_files(void);

typedef struct {
    char *data; /* with a NUL after it; it lasts until the test ends */
    size_t size;
} contents;

contents read_whole(const char *path);
void write_whole(const char *path, const void *data, size_t size);
bool same_files(const char *a, const char *b);

#define expect_text(text, part) cr_expect(strstr(text, part), "'%s' is not in: %s", part, text)

#endif
