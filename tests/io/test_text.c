/* .ktg text as people write it, and as they get it wrong. */
#include <string.h>

#include "folder.h"
#include "model.h"
#include "support/text.h"

static kt_graph *g;
static arena memory;

static void set_up(void) {
    enter_empty_folder();
    g = kt_graph_new();
}

static void tear_down(void) {
    kt_graph_free(g);
    arena_free(&memory);
    remove_folder();
}

TestSuite(text, .init = set_up, .fini = tear_down);

static kt_status parse(const char *source) {
    return kt_graph_parse(g, source, strlen(source), NULL);
}

static const char *replaced(const char *source, char old, const char *new) {
    text out = {&memory};
    for (; *source; source++)
        text_printf(&out, "%s", *source == old ? new : (char[]){*source, 0});
    return text_string(&out);
}

static const char running_sum[] = "keratin graph 1\n"
                                  "%start = constant .5e+1 : f32[]\n"
                                  "%xs = constant [1, 2.5, -4e-1] : f32[3]\n"
                                  "%all = scan %start, %xs reverse=0 carries=1 length=3 : (f32[])\n"
                                  "(%t : i64[], %sum : f32[], %x : f32[]) {\n"
                                  "%next = add %sum, %x : f32[]\n"
                                  "yield %next\n"
                                  "}\n"
                                  "%total = result %all index=0 : f32[]\n"
                                  "function f() -> (%total)\n"
                                  "end";

Test(text, any_editor_may_have_saved_it) {
    const char *const variants[] = {
        running_sum,
        replaced(running_sum, '\n', "\r\n"),
        replaced(running_sum, '\n', "\r"),
        replaced(running_sum, '\n', " # a \"remark\r\n\n \t\n\t"),
        replaced(running_sum, ' ', "\t "),
        replaced(running_sum, '=', " = "),
        text_format(&memory, "\xEF\xBB\xBF%s\n\n", running_sum),
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        kt_function_info f;
        cr_assert_eq(parse(variants[i]), KT_OK, "%zu: %s", i, kt_graph_error(g));
        cr_assert(kt_graph_function(g, 0, &f));
        expect_values(f.outputs.items[0], VALUES(8.1));
        kt_graph_free(g);
        g = kt_graph_new();
    }
}

Test(text, a_fault_has_its_line_and_its_cause) {
    static const char *const cases[][2] = {
        {"%y = frobnicate %x : f32[]", "line 4: there is no op 'frobnicate'"},
        {"%y = neg %z : f32[]", "line 4: %z is not defined above"},
        {"%x = neg %x : f32[n,3]", "line 4: %x is defined twice"},
        {"%y = neg %x : f32[n,4]", "line 4: the line says f32[n,4], but this neg gives f32[n,3]"},
        {"%y = add %x : f32[n,3]", "line 4: add: takes 2 operands"},
        {"%y = neg %x", "expected an attribute, or ':' and the type, but the line ends"},
        {"%y = neg %x : float[n,3]", "expected a type such as f32[2,3], not 'float'"},
        {"%y = neg %x : f32[m]", "no line above declares the size 'm'"},
        {"%y = neg %x : f32[div(n,0)]", "a divisor is not positive"},
        {"%y = argsort %x axis=0 : i64[n,3]", "argsort needs the attribute 'descending'"},
        {"%y = argsort %x axis=[] descending=0 : i64[n,3]", "expected a whole number, not '['"},
        {"%y = argsort %x axis=2 descending=0 : i64[n,3]", "there is no axis 2"},
        {"%y = argsort %x axis=0 descending=2 : i64[n,3]", "a flag must be 0 or 1"},
        {"%y = reverse %x axes=[0] axes=[1] : f32[n,3]", "'axes' is given twice"},
        {"%y = neg %x axis=0 : f32[n,3]", "neg has no attribute 'axis'"},
        {"%y = constant 1,5 : f32[]", "expected the end of the number, not ',5'"},
        {"%y = constant [1,2] : f32[3]", "the type has 3 elements, but there are 2"},
        {"%y = constant 256 : u8[]", "does not fit in u8"},
        {"%y = constant 1.5 : i32[]", "expected a whole number, not '1.5'"},
        {"%y = constant 1e39 : f32[]", "too large for f32"},
        {"%y = constant [] : f32[n]", "has a fixed shape"},
        {"%y = parameter \"x\" : f32[]", "the parameter 'x' is declared twice"},
        {"%y = parameter \"y : f32[]", "a string has no closing quote"},
        {"%y = parameter \"caf\xE9\" : f32[]",
         "line 4: a string has the byte 0xe9, which is not UTF-8"},
        {"%y = parameter \xE2\x80\x9Cy : f32[]", "in double quotes, not the byte 0xe2"},
        {"%y = variable \"w\" : f32[]", "the store lacks the tensor 'w'"},
        {"%y = assign %x \"w\" : f32[n,3]", "no line above declares the variable 'w'"},
        {"%y = cond %x : ()", "line 5: expected a region"},
        {"%y = cond %x : ()\n() {\nyield\n}\n() {\nyield\n}", "line 4: cond: the condition must"},
        {"%y = loop : ()\n() {\n%z = parameter \"z\" : f32[]",
         "line 6: parameter cannot be inside"},
        {"%y = custom_gradient %x outputs=1 : (f32[n,3])\nfunction f(%x) -> (%y)",
         "line 5: a tuple is read by `result`"},
        {"function f() -> (%x)", "placeholder 'x' f32[n,3] is needed but not fed"},
        {"function f(%x) -> ()\nfunction f(%x) -> ()", "line 5: function: there is already"},
        {"size n", "'n' already has another maximum"},
        {"end", "line 5: expected nothing after 'end'"},
        {"%y = iota axis=0 : f32[1,1,1,1,1,1,1,1,1,1,1,1,1]", "the rank is above the limit of 12"},
        {"%y = iota axis=0 : f32[1099511627776,1099511627776]", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *start =
            "keratin graph 1\r\nsize n max=4\r\n%x = parameter \"x\" : f32[n,3]\r\n";
        cr_expect_eq(parse(text_format(&memory, "%s%s\nend\n", start, cases[i][0])),
                     KT_ERROR_GRAPH);
        expect_error(g, cases[i][1]);
    }
    cr_expect_not(kt_graph_function(g, 0, &(kt_function_info){0}));
    cr_expect_not(kt_graph_size(g, NULL, 0, &(kt_pin){0}));
}

Test(text, other_files_are_told_apart) {
    parse("");
    expect_error(g, "line 1: a .ktg file begins with 'keratin graph 1'");
    parse("keratin graph 3\nend");
    expect_error(g, "has version 3, but this Keratin reads versions 1 to 2");
    parse("keratin graph 1\n");
    expect_error(g, "line 2: expected a value, 'size', 'function' or 'end', but the file ends");
    kt_graph_parse(g, "\xFF\xFEk\0", 4, NULL);
    expect_error(g, "UTF-16");
    kt_graph_parse(g, "keratin graph 1\n\0end", 20, NULL);
    expect_error(g, "line 2: there is a NUL byte");
}

Test(text, damage_gives_an_error_or_a_graph) {
    kt_graph *model = new_classifier();
    kt_graph_save(model, "net.ktg", NULL);
    kt_graph_free(model);
    kt_store *values = kt_store_new();
    cr_assert_eq(kt_store_load(values, "net.safetensors", KT_LOAD(.add_extra = true), NULL), KT_OK);
    contents whole = read_whole("net.ktg");
    uint64_t state = 1;
    for (int round = 0; round < 400; round++) {
        size_t at = test_next_random(&state) % (whole.size - 2);
        char kept = whole.data[at];
        whole.data[at] = whole.data[test_next_random(&state) % whole.size];
        kt_graph *trial = kt_graph_new();
        if (kt_graph_parse(trial, whole.data, whole.size, values) != KT_OK)
            expect_error(trial, "line ");
        kt_graph_free(trial);
        whole.data[at] = kept;
        cr_expect_eq(kt_graph_parse(g, whole.data, at, values), KT_ERROR_GRAPH);
        expect_error(g, "line ");
    }
    kt_store_release(values);
}
