/* The bytes are an entry of the compile cache. It is a hit only if the cache would have written
 * just that, and whatever it holds, it can be replaced. */
#include "codegen/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "target.h"

static bool entry_is(const uint8_t *data, size_t size) {
    FILE *file = fopen(scratch_path(ENTRY_OF_ZERO_KEY), "rb");
    REQUIRE(file, NULL);
    size_t same = 0;
    while (same < size && fgetc(file) == data[same])
        same++;
    bool is_same = same == size && fgetc(file) == EOF;
    fclose(file);
    return is_same;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const digest key;
    static const bytes other = {"other", 5};
    code_cache cache = cache_open(scratch_path(""));
    cache_keep(cache, &key, other); /* so that the file has the permissions of an entry */
    scratch_file(ENTRY_OF_ZERO_KEY, data, size);

    bytes found = cache_find(cache, &key), kept = found.data ? found : other;
    cache_keep(cache, &key, kept);
    REQUIRE(entry_is(data, size) == (found.data != NULL), NULL);
    bytes again = cache_find(cache, &key);
    REQUIRE(again.size == kept.size && memcmp(again.data, kept.data, kept.size) == 0, NULL);

    free((void *)found.data);
    free((void *)again.data);
    remove(scratch_path(ENTRY_OF_ZERO_KEY));
    cache_close(cache);
    return 0;
}
