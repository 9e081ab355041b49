/* Each limit of docs/limits.md. Going past one gives its message, and takes little memory. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/text.h"
#include "tests/io/folder.h"
#include "tests/runtime/heap.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

static kt_graph *g;
static arena memory;
static kt_message error;

static void set_up(void) {
    enter_empty_folder();
    g = kt_graph_new();
}

static void tear_down(void) {
    kt_graph_free(g);
    arena_free(&memory);
    remove_folder();
}

TestSuite(refusals, .init = set_up, .fini = tear_down);

/* It counts every byte that was asked for, freed since or not, which bounds the work too. */
#define WITHIN(most, ...)                                                               \
    do {                                                                                \
        size_t before = heap_bytes();                                                   \
        __VA_ARGS__;                                                                    \
        size_t taken = heap_bytes() - before;                                           \
        cr_expect_leq(taken, (size_t)(most), "%s took %zu bytes", #__VA_ARGS__, taken); \
    } while (0)

/* Graphs */

static kt_tensor *input(kt_ints shape) {
    return kt_placeholder(g, "x", KT_F32, shape);
}

Test(refusals, rank) {
    kt_tensor *x = input(KT_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
    cr_expect_null(kt_graph_error(g));
    WITHIN(64 * KIB, kt_expand_dims(x, NULL));
    expect_error(g, "above the limit of 12");
}

Test(refusals, elements) {
    input(KT_SHAPE((1LL << 60) - 1));
    cr_expect_null(kt_graph_error(g));
    WITHIN(64 * KIB, input(KT_SHAPE(1 << 30, 1 << 30)));
    expect_error(g, "too large");

    kt_tensor *x = input(KT_SHAPE((1LL << 46) + 1));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_sum(x, NULL)), NULL);
    WITHIN(MIB, cr_expect_null(kt_jit(g, NULL)));
    expect_error(g, "more than 2^46 elements");
}

typedef kt_dim growth(kt_dim size);

static void expect_size_to_grow(growth *grow, int steps) {
    kt_dim size = kt_dim_named(g, "n", 0);
    for (int i = 0; i < steps; i++)
        size = grow(size);
    input(KT_SHAPE(size));
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    WITHIN(64 * KIB, input(KT_SHAPE(grow(size))));
    expect_error(g, "too large or too complex");
}

static kt_dim new_size(void) {
    return kt_dim_named(g, text_format(&memory, "m%d", (int)kt_get_uid(g, "m")), 0);
}

static kt_dim add_term(kt_dim size) {
    return kt_dim_add(g, size, new_size());
}

static kt_dim add_factor(kt_dim size) {
    return kt_dim_multiply(g, size, new_size());
}

static kt_dim nest(kt_dim size) {
    return kt_dim_divide(g, size, new_size());
}

static kt_dim use_twice(kt_dim size) {
    return kt_dim_add(g, nest(size), nest(size));
}

Test(refusals, terms_of_a_size) {
    expect_size_to_grow(add_term, 63);
}

Test(refusals, factors_of_a_term) {
    expect_size_to_grow(add_factor, 6);
}

Test(refusals, nesting_of_a_size) {
    expect_size_to_grow(nest, 256);
}

Test(refusals, length_of_a_size) {
    expect_size_to_grow(use_twice, 15); /* 2^16 - 2 quotients */
}

Test(refusals, a_chain_of_ops_that_deepens_a_size) {
    kt_tensor *x = input(KT_SHAPE(kt_dim_named(g, "n", 1000000)));
    WITHIN(16 * MIB,
           for (int i = 0; i < 100000; i++) x = kt_strided_slice(x, KT_SUBSCRIPTS(KT_FROM(1))));
    expect_error(g, "strided_slice: a size is too large or too complex");
}

/* .ktg files */

/* `unit` is a format that may show the number of the repeat, up to twice. */
static void repeat(text *out, const char *unit, int count) {
    for (int i = 0; i < count; i++)
        text_printf(out, unit, i, i);
}

static text *source_with(const char *start, const char *unit, int count) {
    text *source = NEW(&memory, text);
    source->memory = &memory;
    text_printf(source, "keratin graph 1\n%s", start);
    repeat(source, unit, count);
    return source;
}

/* The reader takes a copy of the text, and at most `more`. */
static void expect_refusal(const text *source, size_t more, const char *message) {
    WITHIN(source->length + more, kt_graph_parse(g, source->chars, source->length, NULL));
    expect_error(g, message);
}

Test(refusals, bytes_of_text) {
    write_whole("a.ktg", "", 0);
    cr_assert_eq(truncate("a.ktg", 256 * MIB + 1), 0);
    WITHIN(64 * KIB, kt_graph_load(g, "a.ktg"));
    expect_error(g, "a.ktg: the number of bytes is above the limit of 268435456");
}

Test(refusals, lines) {
    expect_refusal(source_with("", "\n\n\n\n\n\n\n\n\n\n", 200000), 64 * KIB,
                   "line 2000001: the number of lines is above the limit of 2000000");
}

Test(refusals, values) {
    text parameters = {&memory};
    repeat(&parameters, "%%%d:u8[],", 10000);
    text *source = source_with("", "", 0);
    for (int i = 0; i < 100; i++)
        text_printf(source, "%%x = loop : ()\n(%s) {\nyield\n}\n(%s) {\nyield\n}\n",
                    parameters.chars, parameters.chars);
    expect_refusal(source, 64 * KIB, "the number of values is above the limit of 2000000");
}

#define ONE_VALUE "%x = iota axis=0 : f32[1]\n"

Test(refusals, items_of_a_list) {
    expect_refusal(source_with(ONE_VALUE "%y = concatenate ", "%%x, ", 16385), MIB,
                   "line 3: the length of a list is above the limit of 16384");
    expect_refusal(source_with("%x = constant [] : f32[16385]", "", 0), 64 * KIB,
                   "of 16384 elements at most");
}

Test(refusals, digits_of_a_number) {
    text *source = source_with("%x = constant .", "1", 1101);
    text_printf(source, " : f32[]");
    expect_refusal(source, 64 * KIB, "the length of a number is above the limit of 1100");
}

Test(refusals, functions) {
    expect_refusal(source_with(ONE_VALUE, "function f%d() -> (%%x)\n", 4097), 64 * MIB,
                   "line 4099: the number of functions is above the limit of 4096");
}

Test(refusals, nodes_over_all_functions) {
    text *source = source_with("%0 = iota axis=0 : f32[1]\n", "", 0);
    for (int i = 1; i < 2000; i++)
        text_printf(source, "%%%d = neg %%%d : f32[1]\n", i, i - 1);
    repeat(source, "function f%d() -> (%%1999)\n", 4001);
    kt_graph_parse(g, source->chars, source->length, NULL);
    expect_error(g,
                 "line 6002: the number of nodes over all functions is above the limit of 8000000");
}

Test(refusals, named_sizes) {
    expect_refusal(source_with("", "size n%d\n", 4097), 4 * MIB,
                   "line 4098: the number of named sizes is above the limit of 4096");
}

Test(refusals, sizes_that_depend_on_data) {
    expect_refusal(source_with("", "measured n%d\n", 4097), 4 * MIB,
                   "line 4098: the number of sizes that depend on data is above the limit of 4096");
}

Test(refusals, open_sizes) {
    text *source = source_with("size n\n%x = iota axis=0 : f32[n", "+1", 65536);
    expect_refusal(source, 64 * MIB, "different open sizes is above the limit of 65536");
}

Test(refusals, nesting_in_a_text) {
    expect_refusal(source_with("%x = iota axis=0 : f32[", "min(", 100000), MIB,
                   "the nesting of a size is above the limit of 256");
    expect_refusal(source_with("", "%%x = loop : ()\n() {\n", 100000), 2 * MIB,
                   "the nesting of branches and loops is above the limit of 64");
}

/* Tensors in files. Each file is as long as its header says, but takes no room on the disk. */

static void write_sparse(const char *path, const void *start, size_t bytes, off_t length) {
    write_whole(path, start, bytes);
    cr_assert_eq(truncate(path, length), 0);
}

static void expect_checkpoint_refusal(const char *message) {
    WITHIN(4 * KIB,
           cr_expect_eq(kt_store_load(kt_graph_store(g), "a", NULL, &error), KT_ERROR_FILE));
    expect_text(error.text, message);
}

static void write_checkpoint(const char *header, off_t data_bytes) {
    uint64_t length = strlen(header);
    char start[256];
    memcpy(start, &length, sizeof length);
    memcpy(start + sizeof length, header, length + 1);
    write_sparse("a", start, sizeof length + length, (off_t)(sizeof length + length) + data_bytes);
}

Test(refusals, safetensors) {
    write_sparse("a", &(uint64_t){100000001}, 8, 100000009);
    expect_checkpoint_refusal("its header is above 100 MB");
    write_sparse("a", &(uint64_t){100000000}, 8, 100);
    expect_checkpoint_refusal("the file ends inside its header");

    const char *header =
        "{\"w\":{\"dtype\":\"U8\",\"shape\":[1000000000],\"data_offsets\":[0,1000000000]}}";
    write_checkpoint(header, 100);
    expect_checkpoint_refusal("the file ends before its data does");
    write_checkpoint(header, 1000000000);
    expect_checkpoint_refusal("there is no such variable");
}

Test(refusals, index_of_shards) {
    write_sparse("a.json", "{\"weight_map\":", 14, 100000001);
    WITHIN(4 * KIB,
           cr_expect_eq(kt_store_load(kt_graph_store(g), "a.json", NULL, &error), KT_ERROR_FILE));
    expect_text(error.text, "'a.json': it is above 100 MB");
}

/* One above the limit is not read, and so ties nothing. */
Test(refusals, config_of_a_checkpoint) {
    kt_zeros(g, "embed.weight", KT_U8, KT_SHAPE(1));
    kt_zeros(g, "head.weight", KT_U8, KT_SHAPE(1));
    write_checkpoint("{\"embed.weight\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]}}",
                     1);
    write_sparse("config.json", "{", 1, 100000001);
    expect_checkpoint_refusal("tensor 'head.weight': the file lacks it");
}

Test(refusals, npy) {
    write_sparse("a", "\x93NUMPY\2\0\x11\x27\0\0", 12, 10013);
    WITHIN(0, cr_expect_null(kt_npy_load("a", &error)));
    expect_text(error.text, "its header is above the limit of 10000 bytes");

    const char start[] =
        "\x93NUMPY\1\0\x50\0{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000,)}";
    write_sparse("a", start, sizeof start, 1000);
    WITHIN(0, cr_expect_null(kt_npy_load("a", &error)));
    expect_text(error.text, "the file ends before its data does");
}
