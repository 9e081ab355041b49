/* Keys, records, and the sweeps of a radix sort over them. */
#include <math.h>

#include "codegen/sort.h"
#include "ir/dtype.h"

/* The context */

cg_value begin_sort_task(sorter *s, const char *name) {
    cg_value task =
        cg_begin_function(s->cg, text_format(s->cg->memory, "%s.%s", s->name, name), "vplll");
    s->context = LLVMGetParam(task, 0);
    return task;
}

static cg_value load_word(codegen *cg, cg_value address) {
    return cg_load(cg, cg_int_type(cg, 64), address);
}

static cg_value word_address(codegen *cg, cg_value words, cg_value index) {
    return cg_address(cg, cg_int_type(cg, 64), words, index);
}

cg_value sort_number(const sorter *s, sort_slot slot) {
    if (s->constants[slot]) return s->constants[slot];
    return load_word(s->cg, slot_at(s->cg, s->context, slot));
}

cg_value sort_pointer(const sorter *s, sort_slot slot) {
    return cg_load(s->cg, cg_pointer_type(s->cg), slot_at(s->cg, s->context, slot));
}

cg_value tally_of(const sorter *s, cg_value piece) {
    return word_address(s->cg, sort_pointer(s, SORT_TALLIES),
                        cg_mul(s->cg, piece, cg_i64(s->cg, SORT_TALLY_WORDS)));
}

/* Keys */

static int64_t bits_of_infinity(kt_dtype dtype) {
    uint64_t bits = 0; /* every target is little-endian */
    scalar_store(dtype, &bits, 0, (scalar){.f = INFINITY});
    return (int64_t)bits;
}

/* Both zeros get one key, and every NaN the highest. */
static cg_value key_of_float(const sorter *s, cg_value bits, cg_value sign, cg_value highest) {
    codegen *cg = s->cg;
    cg_value size = cg_binary(cg, LLVMAnd, bits, cg_sub(cg, sign, cg_int_like(sign, 1)));
    cg_value top_bit = cg_int_like(bits, 8 * (int64_t)kt_dtype_size(s->dtype) - 1);
    cg_value negative = cg_binary(cg, LLVMAShr, bits, top_bit); /* all ones, or none */
    cg_value signed_size = cg_sub(cg, cg_binary(cg, LLVMXor, size, negative), negative);
    cg_value is_nan = cg_icmp(cg, LLVMIntUGT, size, cg_int_like(size, bits_of_infinity(s->dtype)));
    return cg_select(cg, is_nan, highest, cg_binary(cg, LLVMXor, signed_size, sign));
}

cg_value key_of_element(const sorter *s, cg_value line, cg_value stride, cg_value position) {
    codegen *cg = s->cg;
    unsigned width = 8 * (unsigned)kt_dtype_size(s->dtype);
    LLVMTypeRef type = cg_int_type(cg, width);
    cg_value key = cg_load(cg, type, cg_address(cg, type, line, cg_mul(cg, position, stride)));
    cg_value sign = LLVMConstInt(type, UINT64_C(1) << (width - 1), false);
    cg_value ones = LLVMConstAllOnes(type);
    if (dtype_is_float(s->dtype))
        key = key_of_float(s, key, sign, ones);
    else if (dtype_is_signed(s->dtype))
        key = cg_binary(cg, LLVMXor, key, sign);
    else if (s->dtype == KT_BOOL)
        key = cg_intrinsic(cg, "llvm.umin", VALUES(key, cg_int_like(key, 1)));
    if (s->descending) key = cg_binary(cg, LLVMXor, key, ones);
    return cg_resize_int(cg, key, cg_int_type(cg, 64), false);
}

/* Records */

static unsigned half_record_bits(const sorter *s) {
    return 32 * (unsigned)s->layout.record_words;
}

static LLVMTypeRef record_type(const sorter *s) {
    return cg_int_type(s->cg, 2 * half_record_bits(s));
}

cg_value new_record(const sorter *s, cg_value key, cg_value position) {
    codegen *cg = s->cg;
    key = cg_resize_int(cg, key, record_type(s), false);
    return cg_binary(cg, LLVMOr, cg_binary(cg, LLVMShl, key, cg_int_like(key, half_record_bits(s))),
                     cg_resize_int(cg, position, record_type(s), false));
}

cg_value key_of_record(const sorter *s, cg_value record) {
    cg_value key = cg_binary(s->cg, LLVMLShr, record, cg_int_like(record, half_record_bits(s)));
    return cg_resize_int(s->cg, key, cg_int_type(s->cg, 64), false);
}

static cg_value position_of_record(const sorter *s, cg_value record) {
    cg_value low = cg_resize_int(s->cg, record, cg_int_type(s->cg, half_record_bits(s)), false);
    return cg_resize_int(s->cg, low, cg_int_type(s->cg, 64), false);
}

cg_value record_at(const sorter *s, cg_value records, cg_value place) {
    return cg_load(s->cg, record_type(s), cg_address(s->cg, record_type(s), records, place));
}

void put_record(const sorter *s, cg_value record, cg_value records, cg_value place) {
    cg_store(s->cg, record, cg_address(s->cg, record_type(s), records, place));
}

/* Phases */

/* The places from `begin` to just before `end`, of which there may be none. */
typedef struct {
    cg_value begin, end, records, tally;
} piece;

static void read_piece(const sorter *s, piece p) {
    cg_value line = sort_pointer(s, SORT_INPUT), stride = sort_number(s, SORT_STRIDE);
    cg_loop each = cg_for(s->cg, p.begin, p.end);
    cg_value key = key_of_element(s, line, stride, each.index);
    put_record(s, new_record(s, key, each.index), p.records, each.index);
    cg_end_for(s->cg, each);
}

static void survey_piece(const sorter *s, piece p) {
    codegen *cg = s->cg;
    cg_value zero = cg_i64(cg, 0), one = cg_i64(cg, 1);
    cg_value varying = cg_local_with(cg, zero), descents = cg_local_with(cg, zero);
    cg_loop each = cg_for(cg, cg_intrinsic(cg, "llvm.smax", VALUES(p.begin, one)), p.end);
    cg_value key = key_of_record(s, record_at(s, p.records, each.index));
    cg_value before = key_of_record(s, record_at(s, p.records, cg_sub(cg, each.index, one)));
    cg_value descends =
        cg_resize_int(cg, cg_icmp(cg, LLVMIntULT, key, before), LLVMTypeOf(one), false);
    cg_store(cg, cg_binary(cg, LLVMOr, cg_read(cg, varying), cg_binary(cg, LLVMXor, key, before)),
             varying);
    cg_store(cg, cg_add(cg, cg_read(cg, descents), descends), descents);
    cg_end_for(cg, each);
    cg_store(cg, cg_read(cg, varying), slot_at(cg, p.tally, TALLY_VARYING_BITS));
    cg_store(cg, cg_read(cg, descents), slot_at(cg, p.tally, TALLY_DESCENTS));
}

/* Adds one to the tally of the record's digit, and returns what that was. */
static cg_value advance_tally(const sorter *s, cg_value tally, cg_value record, cg_value shift) {
    codegen *cg = s->cg;
    cg_value digit =
        cg_binary(cg, LLVMAnd, cg_binary(cg, LLVMLShr, key_of_record(s, record), shift),
                  cg_i64(cg, SORT_DIGITS - 1));
    cg_value counter = word_address(cg, tally, digit), before = load_word(cg, counter);
    cg_store(cg, cg_add(cg, before, cg_i64(cg, 1)), counter);
    return before;
}

static void count_piece(const sorter *s, piece p) {
    codegen *cg = s->cg;
    cg_value shift = sort_number(s, SORT_SHIFT);
    LLVMBuildMemSet(cg->builder, p.tally, LLVMConstNull(cg_int_type(cg, 8)),
                    cg_i64(cg, SORT_DIGITS * (int64_t)sizeof(int64_t)), sizeof(int64_t));
    cg_loop each = cg_for(cg, p.begin, p.end);
    advance_tally(s, p.tally, record_at(s, p.records, each.index), shift);
    cg_end_for(cg, each);
}

static void deal_piece(const sorter *s, piece p) {
    cg_value shift = sort_number(s, SORT_SHIFT), spare = sort_pointer(s, SORT_SPARE);
    cg_loop each = cg_for(s->cg, p.begin, p.end);
    cg_value record = record_at(s, p.records, each.index);
    put_record(s, record, spare, advance_tally(s, p.tally, record, shift));
    cg_end_for(s->cg, each);
}

static void write_piece(const sorter *s, piece p) {
    codegen *cg = s->cg;
    cg_value line = sort_pointer(s, SORT_OUTPUT), stride = sort_number(s, SORT_STRIDE);
    cg_loop each = cg_for(cg, p.begin, p.end);
    cg_store(cg, position_of_record(s, record_at(s, p.records, each.index)),
             word_address(cg, line, cg_mul(cg, each.index, stride)));
    cg_end_for(cg, each);
}

static cg_value emit_phase(sorter *s, const char *name, void sweep(const sorter *, piece)) {
    codegen *cg = s->cg;
    cg_value task = begin_sort_task(s, name);
    cg_loop each = cg_for(cg, LLVMGetParam(task, 1), LLVMGetParam(task, 2));
    cg_value length = sort_number(s, SORT_PIECE_LENGTH), begin = cg_mul(cg, each.index, length);
    cg_value end = cg_intrinsic(cg, "llvm.smin",
                                VALUES(cg_add(cg, begin, length), sort_number(s, SORT_COUNT)));
    sweep(s, (piece){begin, end, sort_pointer(s, SORT_RECORDS), tally_of(s, each.index)});
    cg_end_for(cg, each);
    LLVMBuildRetVoid(cg->builder);
    return task;
}

sort_phases emit_sort_phases(sorter *s, bool uses_digits) {
    sort_phases phases = {.read = emit_phase(s, "read", read_piece)};
    if (uses_digits) {
        phases.survey = emit_phase(s, "survey", survey_piece);
        phases.count = emit_phase(s, "count", count_piece);
        phases.deal = emit_phase(s, "deal", deal_piece);
    }
    phases.write = emit_phase(s, "write", write_piece);
    return phases;
}
