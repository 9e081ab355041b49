/* Each test has a process of its own, and works in an empty folder. */
#ifndef TESTS_JIT_FOLDER_H
#define TESTS_JIT_FOLDER_H

#include "tests/support/expect.h"

void enter_empty_folder(void);
void remove_folder(void);

/* How many paths match a shell's pattern. */
size_t count_matches(const char *pattern);

/* The first of them, which lasts until the next call. */
const char *first_match(const char *pattern);

#endif
