#include "driver/dot.h"

#include <string.h>

typedef VECTOR(const char *) node_list;

/* The steps so far that wrote a buffer. */
typedef struct {
    node_list whole, parts;
    /* Its own nodes, if it is an argument or a variable. With one for the value that a call finds
     * and one for the value that it leaves, an update makes no cycle and data flows down. */
    const char *source, *sink;
} history;

typedef struct {
    text *out;
    const program *p;
    history *histories; /* by the buffer's id */
    text outside;       /* arrows and terminals, which would otherwise join the open cluster */
    map drawn;
    size_t node_count;
} drawing;

static const char *quoted(const drawing *d, const char *label) {
    text out = {d->p->memory};
    for (const unsigned char *c = (const unsigned char *)label; *c; c++) {
        if (*c == '\n')
            text_printf(&out, "\\n");
        else
            text_printf(&out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c < ' ' ? ' ' : *c);
    }
    return text_format(d->p->memory, "\"%s\"", text_string(&out));
}

static const char *new_name(drawing *d, const char *kind) {
    return text_format(d->p->memory, "%s_%s_%zu", kind, d->p->function.name, d->node_count++);
}

static void draw_arrow(drawing *d, const char *from, const char *to) {
    const char *line = text_format(d->p->memory, "    %s -> %s\n", from, to);
    if (from == to || map_get_named(&d->drawn, line)) return;
    map_put_named(d->p->memory, &d->drawn, line, d);
    text_printf(&d->outside, "%s", line);
}

static const char *terminal_label(const drawing *d, const buffer *b) {
    if (b->home == HOME_VARIABLE) return b->source->text;
    kt_list inputs = d->p->function.body->parameters;
    if ((size_t)b->place < inputs.count) return inputs.items[b->place]->text;
    return text_format(d->p->memory, "output %zu", (size_t)b->place - inputs.count);
}

/* NULL unless the buffer's memory is an argument's or a variable's. */
static const char *terminal_of(drawing *d, buffer *b, bool is_written) {
    b = buffer_root(b);
    const char **node = is_written ? &d->histories[b->id].sink : &d->histories[b->id].source;
    bool is_variable = b->home == HOME_VARIABLE;
    if (*node || (b->home != HOME_ARGUMENT && !is_variable)) return *node;
    *node = new_name(d, "data");
    const char *label = text_format(d->p->memory, "%s%s", is_variable && is_written ? "new " : "",
                                    terminal_label(d, b));
    text_printf(&d->outside, "    %s [shape=%s, fillcolor=%s, label=%s]\n", *node,
                is_variable ? "cylinder" : "ellipse", is_variable ? "lightyellow" : "palegreen",
                quoted(d, label));
    return *node;
}

/* The buffer that this one is a part of, as opposed to one whose memory it reuses. */
static buffer *enclosing(const buffer *b) {
    return b->overwrites ? NULL : b->storage;
}

static size_t draw_arrows(drawing *d, node_list writers, const char *reader) {
    FOR_EACH (writer, writers)
        draw_arrow(d, *writer, reader);
    return writers.count;
}

static void draw_read(drawing *d, buffer *b, const char *node) {
    size_t writers = draw_arrows(d, d->histories[b->id].parts, node);
    for (const buffer *around = b; around; around = enclosing(around))
        writers += draw_arrows(d, d->histories[around->id].whole, node);
    const char *source = writers ? NULL : terminal_of(d, b, false);
    if (source) draw_arrow(d, source, node);
}

static void draw_write(drawing *d, buffer *b, const char *node) {
    PUSH(d->p->memory, d->histories[b->id].whole, node);
    for (const buffer *around = enclosing(b); around; around = enclosing(around))
        PUSH(d->p->memory, d->histories[around->id].parts, node);
    const char *sink = terminal_of(d, b, true);
    if (sink) draw_arrow(d, node, sink);
}

static const char *draw_node(drawing *d, const char *looks, const char *label, buffer_list reads,
                             buffer_list writes) {
    const char *node = new_name(d, "step");
    text_printf(d->out, "    %s [%s, label=%s]\n", node, looks, quoted(d, label));
    FOR_EACH (b, reads)
        draw_read(d, *b, node);
    FOR_EACH (b, writes)
        draw_write(d, *b, node);
    return node;
}

static void open_cluster(drawing *d, const char *label) {
    text_printf(d->out, "  subgraph %s {\n    label=%s\n", new_name(d, "cluster"),
                quoted(d, label));
}

/* "scope: kind loops ops", in three lines, since long labels make a drawing too wide to read. */
static const char *step_label(const drawing *d, const step *s) {
    text description = {d->p->memory};
    step_describe(&description, d->p, s);
    char *label = arena_string(d->p->memory, text_string(&description)), *kind = label;
    if (*s->node->scope) {
        kind += strlen(s->node->scope) + strlen(": ");
        kind[-1] = '\n';
    }
    char *loops = strchr(kind, ' '), *ops = loops ? strchr(loops + 1, ' ') : NULL;
    if (ops) *ops = '\n';
    return label;
}

static void draw_block(drawing *d, const block *steps);

static void draw_control(drawing *d, const step *s) {
    const char *kind = s->kind == STEP_CHAIN ? "chain" : ir_ops[s->node->op].name;
    bool is_counted = s->kind == STEP_SCAN || s->kind == STEP_CHAIN;
    open_cluster(d, text_format(d->p->memory, "%s%s%s", kind, is_counted ? " of " : "",
                                is_counted ? DIM_TEXT(d->p->dims, s->count) : ""));
    bool holds_state = s->inputs.count || s->carries.count;
    const char *node =
        holds_state ? draw_node(d, "shape=diamond", kind, s->inputs, s->carries) : NULL;
    draw_block(d, &s->blocks[0]);
    draw_block(d, &s->blocks[1]);
    FOR_EACH (b, s->outputs) {
        const history *h = &d->histories[(*b)->id];
        if (node && !h->whole.count && !h->parts.count) draw_write(d, *b, node);
    }
    text_printf(d->out, "  }\n");
}

static void draw_block(drawing *d, const block *steps) {
    FOR_EACH (item, *steps) {
        const step *s = *item;
        if (s->blocks[0].count || s->blocks[1].count) {
            draw_control(d, s);
            continue;
        }
        bool is_product = s->kernel && s->kernel->is_contraction;
        draw_node(d, is_product ? "shape=box, fillcolor=lightblue" : "shape=box", step_label(d, s),
                  step_reads(d->p, s), step_writes(d->p, s));
    }
}

void dot_print_program(text *out, const program *p) {
    drawing d = {out, p, NEW_ARRAY(p->memory, history, p->buffers.count), {p->memory}};
    open_cluster(&d, p->function.name);
    if (p->prepare.count) {
        open_cluster(&d, "after the variables change");
        draw_block(&d, &p->prepare);
        text_printf(out, "  }\n");
    }
    draw_block(&d, &p->body);
    text_printf(out, "%s  }\n", text_string(&d.outside));
}
