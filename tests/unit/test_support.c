/* Arenas, maps, vectors and texts. */
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include "support/map.h"
#include "support/text.h"
#include "support/vector.h"
#include "tests/support/expect.h"

Test(arena, blocks_are_zeroed_aligned_and_apart) {
    enum { BLOCKS = 300 };
    arena memory = {0};
    unsigned char *blocks[BLOCKS];
    size_t sizes[BLOCKS], wrong = 0;
    uint64_t random = 1;
    for (int i = 0; i < BLOCKS; i++) {
        sizes[i] = test_next_random(&random) % (i % 100 == 50 ? 3000000 : 2000);
        blocks[i] = arena_alloc(&memory, sizes[i], 1);
        cr_assert(blocks[i] && (uintptr_t)blocks[i] % alignof(max_align_t) == 0);
        for (size_t j = 0; j < sizes[i]; j++)
            wrong += blocks[i][j] != 0;
        memset(blocks[i], i % 255 + 1, sizes[i]);
    }
    for (int i = 0; i < BLOCKS; i++)
        for (size_t j = 0; j < sizes[i]; j++)
            wrong += blocks[i][j] != i % 255 + 1;
    cr_expect_eq(wrong, 0);
    arena_free(&memory);
    cr_expect_eq(memory.reserved, 0);
}

Test(arena, an_impossible_size_exhausts_it) {
    arena memory = {0};
    cr_expect_null(arena_alloc(&memory, SIZE_MAX / 2, 4));
    cr_expect(memory.exhausted);
    cr_expect_str_eq(arena_string(&memory, "still usable"), "still usable");
    arena_free(&memory);
}

static void allocate_twice(arena *scratch, void *bytes) {
    arena_alloc(scratch, 100, 1);
    arena_alloc(scratch, *(size_t *)bytes, 1);
    *(size_t *)bytes = 0;
}

Test(arena, scratch_work_stops_where_memory_runs_out) {
    size_t little = 1, too_much = SIZE_MAX;
    cr_expect(arena_run(allocate_twice, &little));
    cr_expect_eq(little, 0);
    cr_expect_not(arena_run(allocate_twice, &too_much));
    cr_expect_eq(too_much, SIZE_MAX);
}

Test(map, agrees_with_an_array) {
    enum { KEYS = 2000 };
    static char values[KEYS];
    void *expected[KEYS] = {0};
    arena memory = {0};
    map table = {0};
    uint64_t random = 2;
    size_t wrong = 0;
    for (int round = 0; round < 10 * KEYS; round++) {
        int index = (int)(test_next_random(&random) % KEYS);
        char key[32];
        size_t bytes = snprintf(key, sizeof key, "%*d", index % 20, index);
        wrong += map_get(&table, key, bytes) != expected[index];
        expected[index] = round % 7 ? &values[round % KEYS] : NULL;
        wrong += !map_put(&memory, &table, key, bytes, expected[index]);
    }
    cr_expect_eq(wrong, 0);
    arena_free(&memory);
}

Test(map, tells_keys_of_zeros_apart_by_length) {
    static char zeros[20];
    arena memory = {0};
    map table = {0};
    for (size_t bytes = 0; bytes < sizeof zeros; bytes++)
        map_put(&memory, &table, zeros, bytes, &zeros[bytes]);
    for (size_t bytes = 0; bytes < sizeof zeros; bytes++)
        cr_expect_eq(map_get(&table, zeros, bytes), &zeros[bytes]);
    arena_free(&memory);
}

Test(vector, keeps_its_items_as_it_grows) {
    arena memory = {0};
    VECTOR(int) squares = {0};
    for (int i = 0; i < 1000; i++)
        PUSH(&memory, squares, i * i);
    int sum = 0;
    FOR_EACH (square, squares)
        sum += *square;
    cr_expect_eq(sum, 999 * 1000 * 1999 / 6);
    cr_expect_eq(POP(squares), 999 * 999);
    cr_expect_eq(LAST(squares), 998 * 998);
    arena_free(&memory);
}

Test(text, grows_in_an_arena_and_truncates_without_one) {
    arena memory = {0};
    text grown = {&memory}, *fixed = SHORT_TEXT(8);
    for (int i = 0; i < 1000; i++) {
        text_printf(&grown, "%03d", i);
        text_printf(fixed, "%03d", i);
    }
    cr_expect_str_eq(text_string(&grown) + 2994, "998999");
    cr_expect_str_eq(text_string(fixed), "0000010");
    arena_free(&memory);
}

Test(text, identifiers) {
    cr_expect(text_is_identifier("_a9") && text_is_identifier("Z"));
    cr_expect_not(text_is_identifier(NULL) || text_is_identifier("") || text_is_identifier("9a") ||
                  text_is_identifier("a-b") || text_is_identifier("@"));
}
