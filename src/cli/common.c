/* Failing, memory, and figures for people to read. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "cli.h"

static _Noreturn void end(int status, const char *format, va_list arguments) {
    fflush(stdout);
    fputs("keratin: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs(status == EXIT_USAGE ? "\nTry 'keratin --help'.\n" : "\n", stderr);
    _Exit(status);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    end(EXIT_FAILURE, format, arguments);
}

void fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    end(EXIT_USAGE, format, arguments);
}

void check_graph(const kt_graph *g) {
    if (kt_graph_error(g)) fail("%s", g ? kt_graph_error(g) : "out of memory");
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fail("out of memory");
    return memory;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(bytes, 1);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void append_name(char **list, const char *name) {
    char *longer = format_text("%s%s%s", *list ? *list : "", *list ? ", " : "", name);
    free(*list);
    *list = longer;
}

int choose(const char *flag, const char *value, const choice *choices) {
    const choice *last = choices;
    for (const choice *c = choices; c->name; last = c++)
        if (!value || strcmp(c->name, value) == 0) return c->number;
    char *others = NULL;
    for (const choice *c = choices; c < last; c++)
        append_name(&others, c->name);
    fail_usage("%s takes %s or %s, not '%s'", flag, others, last->name, value);
}

bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), wanted = strlen(ending);
    return length >= wanted && strcasecmp(text + length - wanted, ending) == 0;
}

double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* `units` rise by `step`, and end with NULL. */
static figure scaled(double value, double step, const char *const *units) {
    int decimals = 0;
    for (; value >= 999.5 && units[1]; units++) {
        value /= step;
        decimals = value < 9.995 ? 2 : value < 99.95;
    }
    figure result;
    snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, *units);
    return result;
}

figure bytes_figure(double bytes) {
    return scaled(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB", " TiB", NULL});
}

figure count_figure(double count) {
    return scaled(count, 1000, (const char *[]){"", "k", "M", "G", "T", NULL});
}

figure time_figure(double seconds) {
    return scaled(seconds * 1e9, 1000, (const char *[]){" ns", " us", " ms", " s", NULL});
}

const kt_pin *find_pin(pins list, const char *name) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i].name, name) == 0) return &list.items[i];
    return NULL;
}

void print_output_type(const kt_tensor *output, const char *name) {
    fputs(kt_tensor_type_text(output), stdout);
    if (name) printf(", named \"%s\"", name);
    putchar('\n');
}
