/* Sorts a few records by insertion, and more by a radix sort from the lowest digit up. Both are
 * stable, so the result does not depend on how the work is shared.
 *
 * Threads take whole lines. If the lines are few and long, they take the pieces of one line through
 * each phase instead. A selection holds only some of a line: whenever its room is full, it sorts
 * those, keeps the best, and goes on with the elements that beat the last one kept. */
#include "codegen/sort.h"

#include <string.h>

/* For each byte of a key. Below this, clearing and adding up tallies costs more. [none] */
enum { MOST_INSERTED = 16 };

static int64_t most_inserted(const sorter *s) {
    return MOST_INSERTED * (int64_t)kt_dtype_size(s->dtype);
}

static void set_slot(const sorter *s, sort_slot slot, cg_value to) {
    cg_store(s->cg, to, slot_at(s->cg, s->context, slot));
}

static cg_value is_less(codegen *cg, cg_value a, cg_value b) {
    return cg_icmp(cg, LLVMIntSLT, a, b);
}

/* Unlike the intrinsic, this folds constants. */
static cg_value smaller(codegen *cg, cg_value a, cg_value b) {
    return cg_select(cg, is_less(cg, a, b), a, b);
}

static cg_value quotient(codegen *cg, cg_value a, cg_value b) {
    return cg_binary(cg, LLVMUDiv, a, b);
}

/* Runs a task over the range that a slot has, on threads if that is more than one. */
static void share(const sorter *s, cg_value task, sort_slot range) {
    codegen *cg = s->cg;
    cg_value count = sort_number(s, range), zero = cg_i64(cg, 0);
    cg_branch is_shared = cg_if(cg, is_less(cg, cg_i64(cg, 1), count));
    cg_call_extern(cg, "kt_rt_parallel", NULL,
                   VALUES(sort_pointer(s, SORT_INSTANCE), task, s->context, count));
    cg_else(cg, &is_shared);
    cg_call(cg, task, VALUES(s->context, zero, count, zero));
    cg_end_if(cg, is_shared);
}

/* Sorting the records that are held */

static void sort_by_insertion(const sorter *s) {
    codegen *cg = s->cg;
    cg_value records = sort_pointer(s, SORT_RECORDS), one = cg_i64(cg, 1);
    cg_loop each = cg_for(cg, one, sort_number(s, SORT_COUNT));
    cg_value record = record_at(s, records, each.index), gap = cg_local_with(cg, each.index);
    cg_loop moving = cg_forever(cg);
    cg_value place = cg_read(cg, gap), before = cg_sub(cg, place, one);
    cg_leave_unless(cg, moving, is_less(cg, cg_i64(cg, 0), place));
    cg_value other = record_at(s, records, before);
    cg_leave_unless(cg, moving, cg_icmp(cg, LLVMIntULT, record, other));
    put_record(s, other, records, place);
    cg_store(cg, before, gap);
    cg_end_forever(cg, moving);
    put_record(s, record, records, cg_read(cg, gap));
    cg_end_for(cg, each);
}

/* One word of every piece's tally, joined by `or`. */
static cg_value any_piece(const sorter *s, int word) {
    codegen *cg = s->cg;
    cg_value joined = cg_local_with(cg, cg_i64(cg, 0));
    cg_loop each = cg_for(cg, cg_i64(cg, 0), sort_number(s, SORT_PIECES));
    cg_value own = cg_load(cg, cg_int_type(cg, 64), slot_at(cg, tally_of(s, each.index), word));
    cg_store(cg, cg_binary(cg, LLVMOr, cg_read(cg, joined), own), joined);
    cg_end_for(cg, each);
    return cg_read(cg, joined);
}

/* Replaces each count by where its records go: in the order of digits, and then of pieces. */
static void turn_counts_into_offsets(const sorter *s) {
    codegen *cg = s->cg;
    LLVMTypeRef word = cg_int_type(cg, 64);
    cg_value zero = cg_i64(cg, 0), offset = cg_local_with(cg, zero);
    cg_value tallies = sort_pointer(s, SORT_TALLIES), pieces = sort_number(s, SORT_PIECES);
    cg_loop digit = cg_for(cg, zero, cg_i64(cg, SORT_DIGITS)), piece = cg_for(cg, zero, pieces);
    cg_value row = cg_mul(cg, piece.index, cg_i64(cg, SORT_TALLY_WORDS));
    cg_value counter = cg_address(cg, word, tallies, cg_add(cg, row, digit.index));
    cg_value start = cg_read(cg, offset);
    cg_store(cg, cg_add(cg, start, cg_load(cg, word, counter)), offset);
    cg_store(cg, start, counter);
    cg_end_for(cg, piece);
    cg_end_for(cg, digit);
}

static cg_value is_nonzero(codegen *cg, cg_value x) {
    return cg_icmp(cg, LLVMIntNE, x, cg_int_like(x, 0));
}

/* It passes over a digit that all keys share, and over all of them if the keys are in order. */
static void sort_by_digits(const sorter *s, const sort_phases *phases) {
    codegen *cg = s->cg;
    share(s, phases->survey, SORT_PIECES);
    cg_value varying = any_piece(s, TALLY_VARYING_BITS), zero = cg_i64(cg, 0);
    cg_value digits = cg_i64(cg, 8 * (int64_t)kt_dtype_size(s->dtype) / SORT_DIGIT_BITS);
    cg_value is_unsorted = is_nonzero(cg, any_piece(s, TALLY_DESCENTS));
    cg_loop digit = cg_for(cg, zero, cg_select(cg, is_unsorted, digits, zero));
    cg_value shift = cg_mul(cg, digit.index, cg_i64(cg, SORT_DIGIT_BITS));
    cg_value mask = cg_binary(cg, LLVMShl, cg_i64(cg, SORT_DIGITS - 1), shift);
    cg_branch varies = cg_if(cg, is_nonzero(cg, cg_binary(cg, LLVMAnd, varying, mask)));
    set_slot(s, SORT_SHIFT, shift);
    share(s, phases->count, SORT_PIECES);
    turn_counts_into_offsets(s);
    share(s, phases->deal, SORT_PIECES);
    cg_value emptied = sort_pointer(s, SORT_RECORDS);
    set_slot(s, SORT_RECORDS, sort_pointer(s, SORT_SPARE));
    set_slot(s, SORT_SPARE, emptied);
    cg_end_if(cg, varies);
    cg_end_for(cg, digit);
}

static void sort_records(const sorter *s, const sort_phases *phases) {
    codegen *cg = s->cg;
    if (!phases->deal) {
        sort_by_insertion(s);
        return;
    }
    cg_branch are_many =
        cg_if(cg, is_less(cg, cg_i64(cg, most_inserted(s)), sort_number(s, SORT_COUNT)));
    sort_by_digits(s, phases);
    cg_else(cg, &are_many);
    sort_by_insertion(s);
    cg_end_if(cg, are_many);
}

/* Lines */

/* Keeps the wanted records, and adds better elements from position `*next` on, until the room is
 * full or the line ends. An element that ties with the last one kept comes later, and so loses. */
static void refill(const sorter *s, cg_value next) {
    codegen *cg = s->cg;
    cg_value line = sort_pointer(s, SORT_INPUT), records = sort_pointer(s, SORT_RECORDS);
    cg_value stride = sort_number(s, SORT_STRIDE), length = sort_number(s, SORT_LENGTH);
    cg_value wanted = sort_number(s, SORT_WANTED), capacity = sort_number(s, SORT_CAPACITY);
    cg_value one = cg_i64(cg, 1), count = cg_local_with(cg, wanted);
    cg_value limit = key_of_record(s, record_at(s, records, cg_sub(cg, wanted, one)));

    cg_loop scanning = cg_forever(cg);
    cg_value position = cg_read(cg, next);
    cg_leave_unless(cg, scanning, is_less(cg, position, length));
    cg_store(cg, cg_add(cg, position, one), next);
    cg_value key = key_of_element(s, line, stride, position);
    cg_branch is_better = cg_if(cg, cg_icmp(cg, LLVMIntULT, key, limit));
    cg_value place = cg_read(cg, count), filled = cg_add(cg, place, one);
    put_record(s, new_record(s, key, position), records, place);
    cg_store(cg, filled, count);
    cg_leave_unless(cg, scanning, is_less(cg, filled, capacity));
    cg_end_if(cg, is_better);
    cg_end_forever(cg, scanning);
    set_slot(s, SORT_COUNT, cg_read(cg, count));
}

static void sort_line(const sorter *s, const sort_phases *phases) {
    codegen *cg = s->cg;
    cg_value capacity = sort_number(s, SORT_CAPACITY), next = cg_local_with(cg, capacity);
    set_slot(s, SORT_COUNT, capacity);
    share(s, phases->read, SORT_PIECES);
    cg_loop selecting = cg_forever(cg);
    sort_records(s, phases);
    cg_leave_unless(cg, selecting, is_less(cg, cg_read(cg, next), sort_number(s, SORT_LENGTH)));
    refill(s, next);
    cg_end_forever(cg, selecting);
    set_slot(s, SORT_COUNT, sort_number(s, SORT_WANTED));
    share(s, phases->write, SORT_PIECES);
}

/* Where a line starts, in a tensor whose lines have `length` elements. */
static cg_value start_of_line(const sorter *s, cg_value line, sort_slot length) {
    codegen *cg = s->cg;
    cg_value stride = sort_number(s, SORT_STRIDE);
    cg_value inner = cg_binary(cg, LLVMURem, line, stride);
    return cg_add(cg, cg_mul(cg, cg_sub(cg, line, inner), sort_number(s, length)), inner);
}

static cg_value new_context(codegen *cg) {
    return cg_local(cg, LLVMArrayType2(cg_int_type(cg, 64), SORT_SLOTS));
}

static cg_value first_line_of(const sorter *s, cg_value task) {
    return quotient(s->cg, cg_mul(s->cg, task, sort_number(s, SORT_LINES)),
                    sort_number(s, SORT_TASKS));
}

/* A run of tasks takes its lines one by one, in the room of its first task. */
static cg_value emit_lines_task(sorter *s, const sort_phases *phases) {
    codegen *cg = s->cg;
    LLVMTypeRef word = cg_int_type(cg, 64);
    cg_value task = begin_sort_task(s, "lines"), first = LLVMGetParam(task, 1);
    cg_value input = sort_pointer(s, SORT_INPUT), output = sort_pointer(s, SORT_OUTPUT);
    cg_value part = cg_address(cg, word, sort_pointer(s, SORT_TALLIES),
                               cg_mul(cg, first, cg_i64(cg, s->layout.part_words)));
    cg_value shared = s->context,
             records = slot_at(cg, part, s->layout.most_pieces * SORT_TALLY_WORDS);
    s->context = new_context(cg);
    LLVMBuildMemCpy(cg->builder, s->context, sizeof(int64_t), shared, sizeof(int64_t),
                    cg_i64(cg, SORT_RECORDS * (int64_t)sizeof(int64_t)));
    set_slot(s, SORT_TALLIES, part);
    set_slot(s, SORT_RECORDS, records);
    set_slot(s, SORT_SPARE, slot_at(cg, records, s->layout.array_words));

    cg_value begin = first_line_of(s, first);
    cg_loop line = cg_for(cg, begin, first_line_of(s, LLVMGetParam(task, 2)));
    set_slot(s, SORT_INPUT,
             cg_address(cg, cg_memory_type(cg, s->dtype), input,
                        start_of_line(s, line.index, SORT_LENGTH)));
    set_slot(s, SORT_OUTPUT,
             cg_address(cg, word, output, start_of_line(s, line.index, SORT_WANTED)));
    sort_line(s, phases);
    cg_end_for(cg, line);
    LLVMBuildRetVoid(cg->builder);
    return task;
}

/* The whole */

static void set_number(sorter *s, sort_slot slot, cg_value number) {
    set_slot(s, slot, number);
    if (LLVMIsConstant(number)) s->constants[slot] = number;
}

/* From 1 to `most`. */
static cg_value threads_for(codegen *cg, cg_value elements, cg_value most) {
    cg_value one = cg_i64(cg, 1);
    if (most == one) return one;
    cg_value count = smaller(cg, quotient(cg, elements, cg_i64(cg, SORT_LEAST_SHARED)), most);
    return cg_select(cg, is_less(cg, count, one), one, count);
}

/* By the real sizes: either the tasks or the pieces are one, so parallel loops never nest. */
static void divide_work(sorter *s) {
    codegen *cg = s->cg;
    cg_value lines = sort_number(s, SORT_LINES), capacity = sort_number(s, SORT_CAPACITY);
    cg_value elements = cg_mul(cg, lines, sort_number(s, SORT_LENGTH)), one = cg_i64(cg, 1);
    cg_value tasks =
        threads_for(cg, elements, smaller(cg, lines, cg_i64(cg, s->layout.most_tasks)));
    cg_value pieces = threads_for(cg, capacity, cg_i64(cg, s->layout.most_pieces));
    cg_value cuts_lines = is_less(cg, tasks, pieces);
    if (pieces != one) {
        tasks = cg_select(cg, cuts_lines, one, tasks);
        pieces = cg_select(cg, cuts_lines, pieces, one);
    }
    set_number(s, SORT_TASKS, tasks);
    set_number(s, SORT_PIECES, pieces);
    set_number(s, SORT_PIECE_LENGTH,
               quotient(cg, cg_add(cg, capacity, cg_sub(cg, pieces, one)), pieces));
}

/* Like sorts share their code: a detector has one for each class. */
static cg_value lines_task_for(flow *f, const sorter *s) {
    codegen *cg = f->cg;
    const sort_layout *l = &s->layout;
    bool uses_digits = dim_highest(f->scope.dims, l->capacity) > most_inserted(s);
    struct {
        int64_t facts[7];
        cg_value constants[SORT_SLOTS];
    } key = {{s->dtype, s->descending, uses_digits, l->record_words, l->array_words, l->part_words,
              l->most_pieces}};
    memcpy(key.constants, s->constants, sizeof key.constants);
    cg_value task = map_get(&f->code->sorts, &key, sizeof key);
    if (task) return task;

    LLVMBasicBlockRef here = LLVMGetInsertBlock(cg->builder);
    sorter inner = *s;
    sort_phases phases = emit_sort_phases(&inner, uses_digits);
    task = emit_lines_task(&inner, &phases);
    LLVMPositionBuilderAtEnd(cg->builder, here);
    map_put(cg->memory, &f->code->sorts, &key, sizeof key, task);
    return task;
}

void run_sort(flow *f, const step *s) {
    codegen *cg = f->cg;
    const buffer *order = s->outputs.items[0];
    if (order->count == 0) return;
    sorter own = {cg,
                  task_name(f, "sort"),
                  sort_layout_of(f->code->p, s),
                  ir_input(s->node, 0)->type.dtype,
                  ir_single(s->node->argsort.descending),
                  new_context(cg)};
    cg_branch has_work = cg_if(cg, is_nonzero(cg, cg_index(&f->scope, order->count)));
    set_slot(&own, SORT_INSTANCE, f->instance);
    set_slot(&own, SORT_INPUT, address_of(f, s->inputs.items[0]));
    set_slot(&own, SORT_OUTPUT, address_of(f, order));
    set_slot(&own, SORT_TALLIES, address_of(f, s->outputs.items[1]));
    set_number(&own, SORT_LINES, cg_index_in(&f->scope, own.layout.lines, 64));
    set_number(&own, SORT_LENGTH, cg_index_in(&f->scope, own.layout.length, 64));
    set_number(&own, SORT_STRIDE, cg_index_in(&f->scope, own.layout.stride, 64));
    set_number(&own, SORT_WANTED, cg_index_in(&f->scope, s->count, 64));
    set_number(&own, SORT_CAPACITY, cg_index_in(&f->scope, own.layout.capacity, 64));
    divide_work(&own);

    share(&own, lines_task_for(f, &own), SORT_TASKS);
    cg_end_if(cg, has_work);
}
