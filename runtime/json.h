/* Reading JSON in place. The text ends with a NUL, which no rule accepts. After a fault every rule
 * is idle. */
#ifndef KERATIN_RUNTIME_JSON_H
#define KERATIN_RUNTIME_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *at;
    const char *fault;
} kt_rt_json;

void kt_rt_json_require(kt_rt_json *json, bool condition, const char *fault);

/* The first character of the next token. */
char kt_rt_json_peek(kt_rt_json *json);

/* Steps to item `index` of an object or an array, whose two marks are given. False at its end. */
bool kt_rt_json_next(kt_rt_json *json, const char *marks, size_t index);

/* Both decode in place, which never takes more room than the text had. */
const char *kt_rt_json_string(kt_rt_json *json);
const char *kt_rt_json_key(kt_rt_json *json);

/* Passes over a value of any kind, by its strings and brackets alone. */
void kt_rt_json_skip(kt_rt_json *json);

/* Reads an array of sizes, and returns how many there are. */
size_t kt_rt_json_sizes(kt_rt_json *json, int64_t *sizes, size_t most, const char *too_many);

/* Requires that only white space is left before `end`. */
void kt_rt_json_end(kt_rt_json *json, const char *end);

#endif
