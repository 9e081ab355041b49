/* Matrix products, and Einsum on any number of operands. */
#include "onnx/ops/rules.h"

static kt_tensor *scaled(kt_tensor *x, double factor) {
    return factor == 1 ? x : cast_like(times(onnx_widen(x), factor), x);
}

kt_tensor *import_gemm(node *n) {
    kt_tensor *a = node_input_of_rank(n, 0, 2, 2), *b = node_input_of_rank(n, 1, 2, 2);
    kt_tensor *product = kt_prim_dot(a, node_int(n, "transA", 0) ? KT_INTS(2, 0) : KT_INTS(0, 2), b,
                                     node_int(n, "transB", 0) ? KT_INTS(1, 2) : KT_INTS(2, 1), 2);
    product = scaled(product, node_float(n, "alpha", 1));
    double beta = node_float(n, "beta", 1);
    if (!node_has(n, 2) || beta == 0) return product;
    return kt_add(product,
                  kt_prim_broadcast(scaled(node_input(n, 2), beta), kt_tensor_shape(product)));
}

/* Einsum. In a term here, one '.' stands for the ellipsis. */

typedef struct {
    char labels[64];
} term;

static bool has_label(const term *t, char label) {
    return strchr(t->labels, label) != NULL;
}

static void add_label(term *t, char label) {
    t->labels[strlen(t->labels)] = label;
}

/* Reads up to a comma, an arrow or the end. */
static term read_term(const node *n, const char **at) {
    term t = {0};
    for (const char *c = *at; *c && *c != ',' && strncmp(c, "->", 2) != 0; *at = ++c) {
        if (*c == ' ') continue;
        bool is_ellipsis = strncmp(c, "...", 3) == 0 && !has_label(&t, '.');
        bool is_letter = (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z');
        REQUIRE(n, (is_letter || is_ellipsis) && strlen(t.labels) <= KT_MAX_RANK,
                "the equation must be like 'ij,jk->ik', with letters and '...' in its terms");
        add_label(&t, *c);
        c += is_ellipsis ? 2 : 0;
    }
    return t;
}

/* The ellipsis, then the letters that stand once, in the order of their codes. */
static term implicit_result(const term *terms, size_t count) {
    size_t uses[128] = {0};
    for (size_t i = 0; i < count; i++)
        for (const char *c = terms[i].labels; *c; c++)
            uses[(int)*c]++;
    term result = {0};
    for (int label = '.'; label <= 'z'; label++)
        if (label == '.' ? uses['.'] : uses[label] == 1) add_label(&result, (char)label);
    return result;
}

static size_t axis_of_label(const node *n, const term *t, const char *label, size_t rank) {
    const char *ellipsis = strchr(t->labels, '.');
    bool counts_back = ellipsis && ellipsis < label;
    return node_axis(n, counts_back ? -(int64_t)strlen(label) : label - t->labels, rank);
}

/* Leaves each letter once in the term, by taking the diagonal of the axes that share it. */
static kt_tensor *take_diagonals(const node *n, kt_tensor *x, term *t) {
    for (char *label = t->labels; *label; label++) {
        for (char *twin; (twin = strchr(label + 1, *label));) {
            size_t rank = rank_of(x);
            size_t kept = axis_of_label(n, t, label, rank), gone = axis_of_label(n, t, twin, rank);
            kt_tensor *places = onnx_positions(n->g, KT_I64, size_of(x, gone), kept, rank);
            x = kt_squeeze(kt_take_along_axis(x, places, (int64_t)gone), (int64_t)gone);
            memmove(twin, twin + 1, strlen(twin));
        }
    }
    return x;
}

static void print_term(text *out, const term *t, const char *after) {
    for (const char *c = t->labels; *c; c++)
        text_printf(out, "%.*s", *c == '.' ? 3 : 1, *c == '.' ? "..." : c);
    text_printf(out, "%s", after);
}

static kt_tensor *contract(kt_tensor *a, term a_term, kt_tensor *b, term b_term, term result) {
    text *equation = SHORT_TEXT(256);
    print_term(equation, &a_term, ",");
    print_term(equation, &b_term, "->");
    print_term(equation, &result, "");
    return kt_einsum(text_string(equation), a, b);
}

/* The labels of the terms up to `last` that a later term has too. The result's is the final one. */
static term still_needed(const term *terms, size_t last, size_t count) {
    term needed = {0};
    for (size_t i = 0; i <= last; i++)
        for (const char *c = terms[i].labels; *c; c++)
            for (size_t later = last + 1; later <= count; later++)
                if ((*c == '.' || has_label(&terms[later], *c)) && !has_label(&needed, *c))
                    add_label(&needed, *c);
    return needed;
}

/* The operands are contracted from the left. */
kt_tensor *import_einsum(node *n) {
    enum { MOST_OPERANDS = 64 };
    const char *at = node_string(n, "equation", NULL);
    size_t count = n->input_count;
    REQUIRE(n, count && count <= MOST_OPERANDS, "it takes from 1 to %d inputs", MOST_OPERANDS);
    term terms[MOST_OPERANDS + 1];
    for (size_t i = 0; i < count; i++) {
        terms[i] = read_term(n, &at);
        REQUIRE(n, (*at == ',') == (i + 1 < count), "the equation needs %zu terms", count);
        at += *at == ',';
    }
    bool has_arrow = *at;
    at += has_arrow ? 2 : 0;
    terms[count] = has_arrow ? read_term(n, &at) : implicit_result(terms, count);
    REQUIRE(n, !*at, "the equation goes on after its result");

    kt_tensor *result = take_diagonals(n, node_input(n, 0), &terms[0]);
    term held = terms[0];
    if (count == 1) return contract(result, held, kt_scalar_like(result, 1), (term){0}, terms[1]);
    for (size_t i = 1; i < count; i++) {
        kt_tensor *next = take_diagonals(n, node_input(n, i), &terms[i]);
        term wanted = i + 1 < count ? still_needed(terms, i, count) : terms[count];
        result = contract(result, held, next, terms[i], wanted);
        held = wanted;
    }
    return result;
}
