#include "tests/runtime/heap.h"

#include <stdbool.h>
#include <stddef.h>

static _Thread_local long allocations;
static _Thread_local long allowed = -1;

long heap_allocations(void) {
    return allocations;
}

void heap_allow(long count) {
    allowed = count;
}

static bool may_allocate(void) {
    allocations++;
    if (allowed == 0) return false;
    if (allowed > 0) allowed--;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *old, size_t bytes);

void *__wrap_malloc(size_t bytes) {
    return may_allocate() ? __real_malloc(bytes) : NULL;
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return may_allocate() ? __real_calloc(count, bytes) : NULL;
}

void *__wrap_realloc(void *old, size_t bytes) {
    return may_allocate() ? __real_realloc(old, bytes) : NULL;
}
/* NOLINTEND(bugprone-reserved-identifier) */
