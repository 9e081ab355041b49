#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void read_flag(option_value given) {
    *(bool *)given.field = true;
}

void read_text(option_value given) {
    if (*(const char **)given.field) fail_usage("--%s is given twice", given.option);
    *(const char **)given.field = given.text;
}

void read_word(option_value given) {
    words *list = given.field;
    list->items[list->count++] = given.text;
}

void read_emit(option_value given) {
    *(kt_emit *)given.field =
        CHOOSE("--emit", given.text, {"llvm", KT_EMIT_LLVM}, {"asm", KT_EMIT_ASM});
}

/* Whole numbers */

/* -1 unless all of `text` is digits. */
static int64_t whole_number(const char *text) {
    if (!*text || text[strspn(text, "0123456789")]) return -1;
    errno = 0;
    int64_t number = strtoll(text, NULL, 10);
    return errno ? -1 : number;
}

static int64_t integer_from(int64_t least, const char *option, const char *text) {
    int64_t size = whole_number(text + (*text == '-')), number = *text == '-' ? -size : size;
    if (size < 0 || number < least || number > INT32_MAX)
        fail_usage("--%s takes a whole number from %" PRId64 " to %d, not '%s'", option, least,
                   INT32_MAX, text);
    return number;
}

void read_count(option_value given) {
    *(int64_t *)given.field = integer_from(1, given.option, given.text);
}

void read_seed(option_value given) {
    *(int64_t *)given.field = integer_from(0, given.option, given.text);
}

void read_integer(option_value given) {
    *(kt_optional *)given.field = KT_SOME(integer_from(INT32_MIN, given.option, given.text));
}

void read_threads(option_value given) {
    enum { MOST = 1024 };
    int64_t count = whole_number(given.text);
    if (count < 1 || count > MOST)
        fail_usage("--%s takes a number from 1 to %d, not '%s'", given.option, MOST, given.text);
    *(int32_t *)given.field = (int32_t)count;
}

/* Sizes */

/* The size is -1 unless `text` is N or ..N. */
static extent extent_of(const char *text) {
    bool is_open = strncmp(text, "..", 2) == 0;
    return (extent){whole_number(text + (is_open ? 2 : 0)), is_open};
}

void read_block(option_value given) {
    extent block = extent_of(given.text);
    if (block.size < 1)
        fail_usage("--%s takes N or ..N, with N from 1, not '%s'", given.option, given.text);
    *(extent *)given.field = block;
}

void read_dim(option_value given) {
    request *r = given.field;
    const char *equals = strchr(given.text, '=');
    extent limit = extent_of(equals ? equals + 1 : "");
    if (equals == given.text || limit.size < (limit.is_open ? 1 : 0))
        fail_usage("--%s takes NAME=N, or NAME=..N with N from 1, not '%s'", given.option,
                   given.text);
    char *name = format_text("%.*s", (int)(equals - given.text), given.text);
    pins *list = limit.is_open ? &r->maxima : &r->pinned;
    if (find_pin(*list, name)) fail_usage("--%s gives '%s' twice", given.option, name);
    list->items[list->count++] = (kt_pin){name, limit.size};
}

/* Real numbers */

/* NaN unless all of `text` is a number. */
static double real_number(const char *text) {
    char *end;
    double number = strtod(text, &end);
    return *end ? NAN : number;
}

void read_seconds(option_value given) {
    enum { A_DAY = 86400 };
    double seconds = real_number(given.text);
    if (!(seconds > 0 && seconds <= A_DAY))
        fail_usage("--%s takes a number above 0 and up to %d, not '%s'", given.option, A_DAY,
                   given.text);
    *(double *)given.field = seconds;
}

void read_rate(option_value given) {
    double rate = real_number(given.text);
    if (!(rate > 0 && isfinite(rate)))
        fail_usage("--%s takes a number above 0, not '%s'", given.option, given.text);
    *(double *)given.field = rate;
}

void read_share(option_value given) {
    double share = real_number(given.text);
    if (!(share > 0 && share < 1))
        fail_usage("--%s takes a number between 0 and 1, not '%s'", given.option, given.text);
    *(double *)given.field = share;
}

void read_bytes(option_value given) {
    static const char units[] = "KMG";
    char *end;
    double bytes = strtod(given.text, &end);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
    if ((*end && !unit) || !(bytes >= 1 && bytes < 0x1p62))
        fail_usage("--%s takes a number of bytes from 1, which may end in K, M or G, not '%s'",
                   given.option, given.text);
    *(int64_t *)given.field = (int64_t)bytes;
}
