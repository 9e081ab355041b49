#include "runtime/json.h"

#include <stdlib.h>
#include <string.h>

void kt_rt_json_require(kt_rt_json *json, bool condition, const char *fault) {
    if (!condition && !json->fault) json->fault = fault;
}

static const char json_malformed[] = "it is not valid JSON";

char kt_rt_json_peek(kt_rt_json *json) {
    json->at += strspn(json->at, " \t\r\n");
    return json->fault ? '\0' : *json->at;
}

static bool json_accept(kt_rt_json *json, char mark) {
    if (kt_rt_json_peek(json) != mark) return false;
    json->at++;
    return true;
}

static void json_expect(kt_rt_json *json, char mark) {
    kt_rt_json_require(json, json_accept(json, mark), json_malformed);
}

bool kt_rt_json_next(kt_rt_json *json, const char *marks, size_t index) {
    if (!index) json_expect(json, marks[0]);
    if (json_accept(json, marks[1])) return false;
    if (index) json_expect(json, ',');
    return !json->fault;
}

static uint32_t json_code_unit(kt_rt_json *json) {
    char digits[5] = {0};
    for (int i = 0; i < 4 && *json->at && strchr("0123456789abcdefABCDEF", *json->at); i++)
        digits[i] = *json->at++;
    kt_rt_json_require(json, digits[3], json_malformed);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads what follows \u, appends it as UTF-8, and returns the new end. */
static char *json_unicode(kt_rt_json *json, char *out) {
    uint32_t code = json_code_unit(json);
    if (code >> 10 == 0xD800 >> 10 && strncmp(json->at, "\\u", 2) == 0) {
        json->at += 2;
        uint32_t low = json_code_unit(json);
        if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    kt_rt_json_require(json, code && code >> 11 != 0xD800 >> 11, "a name is not valid text");
    if (json->fault) return out;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)((more ? 0xFF80 >> more : 0) | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

const char *kt_rt_json_string(kt_rt_json *json) {
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    json_expect(json, '"');
    char *start = json->at, *out = start;
    while (!json->fault && *json->at != '"') {
        bool is_escape = *json->at == '\\';
        char c = json->at[is_escape];
        kt_rt_json_require(json, (unsigned char)c >= ' ', json_malformed);
        if (json->fault) break;
        json->at += 1 + is_escape;
        if (!is_escape)
            *out++ = c;
        else if (strchr(escapes, c))
            *out++ = meanings[strchr(escapes, c) - escapes];
        else if (c == 'u')
            out = json_unicode(json, out);
        else
            json->fault = json_malformed;
    }
    if (json->fault) return "";
    json->at++;
    *out = '\0';
    return start;
}

const char *kt_rt_json_key(kt_rt_json *json) {
    const char *key = kt_rt_json_string(json);
    json_expect(json, ':');
    return key;
}

void kt_rt_json_skip(kt_rt_json *json) {
    for (size_t depth = 0;;) {
        char c = kt_rt_json_peek(json);
        kt_rt_json_require(json, c, json_malformed);
        if (!c || (!depth && strchr(",]}", c))) return;
        depth = depth + (c == '[' || c == '{') - (c == ']' || c == '}');
        if (c == '"')
            kt_rt_json_string(json);
        else
            json->at++;
    }
}

size_t kt_rt_json_sizes(kt_rt_json *json, int64_t *sizes, size_t most, const char *too_many) {
    size_t count = 0;
    for (; kt_rt_json_next(json, "[]", count); count++) {
        kt_rt_json_require(json, count < most, too_many);
        size_t digits = kt_rt_json_peek(json) ? strspn(json->at, "0123456789") : 0;
        kt_rt_json_require(json, digits && digits <= 18,
                           "a size is negative, too large or not a number");
        if (json->fault) break;
        sizes[count] = strtoll(json->at, &json->at, 10);
    }
    return count;
}

void kt_rt_json_end(kt_rt_json *json, const char *end) {
    kt_rt_json_peek(json);
    kt_rt_json_require(json, json->at == end, json_malformed);
}
