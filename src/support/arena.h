/* Memory that is freed all at once. */
#ifndef SUPPORT_ARENA_H
#define SUPPORT_ARENA_H

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. When memory runs out, an arena with an `escape` jumps there, so the code between
 * needs no checks and leaks nothing. One without returns NULL and stays `exhausted`. */
typedef struct arena {
    struct arena_chunk *chunks;
    char *next, *end;
    size_t reserved;
    jmp_buf *escape;
    bool exhausted;
} arena;

/* Zeroed, and aligned for any type. */
void *arena_alloc(arena *memory, size_t count, size_t size);
void *arena_copy(arena *memory, const void *data, size_t count, size_t size);
char *arena_string(arena *memory, const char *string);
void arena_free(arena *memory);

/* Calls `work` with a fresh arena that never returns NULL, then frees it. False if it ran out. */
bool arena_run(void (*work)(arena *scratch, void *context), void *context);

#define NEW_ARRAY(memory, type, count) ((type *)arena_alloc(memory, count, sizeof(type)))
#define NEW(memory, type) NEW_ARRAY(memory, type, 1)

#endif
