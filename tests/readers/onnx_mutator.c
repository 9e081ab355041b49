/* Changes one field of an ONNX model, and mends the lengths of the messages around it. A change of
 * bytes would rarely get past the decoder. */
#include <math.h>
#include <string.h>

#include "src/onnx/schema.pb-c.h"
#include "support/common.h"
#include "target.h"

enum { MOST_BYTES = 1 << 14, MOST_DEPTH = 16, LARGEST_KEPT = 400, KEPT_FIELDS = 4096 };

typedef const ProtobufCMessageDescriptor *message_type;

typedef struct {
    size_t size;
    uint8_t bytes[MOST_BYTES];
} output;

typedef struct {
    const uint8_t *start, *body, *end; /* the body follows the key and any length */
    uint64_t key;
    message_type owner, type; /* the second is NULL unless the field is a message */
} field;

/* Fields of earlier inputs, which bring other ops, attributes, types and tensors. */
static struct kept_field {
    message_type owner;
    uint64_t key;
    size_t size;
    uint8_t bytes[LARGEST_KEPT];
} kept[KEPT_FIELDS];

static void put(output *out, const void *data, size_t size) {
    size = MIN(size, MOST_BYTES - out->size);
    memcpy(out->bytes + out->size, data, size);
    out->size += size;
}

static void put_varint(output *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        put(out, &(uint8_t){value | 0x80}, 1);
    put(out, &(uint8_t){value}, 1);
}

static uint64_t read_varint(const uint8_t **at, const uint8_t *end) {
    uint64_t value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        value |= (uint64_t)(**at & 0x7F) << shift;
        if (*(*at)++ < 0x80) break;
    }
    return value;
}

static field read_field(message_type owner, const uint8_t *at, const uint8_t *end) {
    field f = {at, .owner = owner};
    f.key = read_varint(&at, end);
    unsigned wire = f.key & 7;
    uint64_t length = wire == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    if (wire == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(owner, (unsigned)(f.key >> 3));
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE) f.type = known->descriptor;
        length = read_varint(&at, end);
    }
    f.body = at;
    if (wire == PROTOBUF_C_WIRE_TYPE_VARINT)
        read_varint(&at, end);
    else
        at += MIN(length, (uint64_t)(end - at));
    f.end = at;
    return f;
}

static int64_t some_integer(unsigned *seed) {
    static const int64_t edges[] = {64,        1000,        65536,     INT32_MAX, INT32_MIN,
                                    1LL << 32, (1LL << 40), 1LL << 53, INT64_MAX, INT64_MIN};
    return pick(seed, 3) ? (int64_t)pick(seed, 18) - 4 : edges[pick(seed, COUNT_OF(edges))];
}

static float some_float(unsigned *seed) {
    static const float edges[] = {0, -1, 0.5F, 3, 1e-30F, 1e9F, 1e30F, INFINITY, -INFINITY, NAN};
    return edges[pick(seed, COUNT_OF(edges))];
}

static void put_other_bytes(output *out, const field *f, unsigned *seed) {
    static uint8_t bytes[MOST_BYTES];
    size_t size = MIN((size_t)(f->end - f->body), MOST_BYTES / 2);
    memcpy(bytes, f->body, size);
    bool is_tensor = f->owner == &onnx__tensor_proto__descriptor;
    if (is_tensor && size && size % 8 == 0 && pick(seed, 3))
        memcpy(bytes + 8 * pick(seed, size / 8), &(int64_t){some_integer(seed)}, 8);
    else if (is_tensor && size && size % 4 == 0)
        memcpy(bytes + 4 * pick(seed, size / 4), &(float){some_float(seed)}, 4);
    else
        size = LLVMFuzzerMutate(bytes, size, size + 16);
    put_varint(out, size);
    put(out, bytes, size);
}

static void put_kept(output *out, const field *f, bool is_same_field, unsigned *seed) {
    for (size_t i = 0, first = pick(seed, KEPT_FIELDS); i < KEPT_FIELDS; i++) {
        const struct kept_field *k = &kept[(first + i) % KEPT_FIELDS];
        if (k->owner != f->owner || (is_same_field && k->key != f->key)) continue;
        put(out, k->bytes, k->size);
        return;
    }
}

static void put_changed(output *out, const field *f, unsigned *seed) {
    enum { DROP, REPEAT, ADD_KEPT, REPLACE, NEW_VALUE };
    size_t change = pick(seed, f->type ? NEW_VALUE : 2 * NEW_VALUE);
    if (change == REPEAT || change == ADD_KEPT) put(out, f->start, (size_t)(f->end - f->start));
    if (change == REPEAT) put(out, f->start, (size_t)(f->end - f->start));
    if (change == ADD_KEPT || change == REPLACE) put_kept(out, f, change == REPLACE, seed);
    if (change < NEW_VALUE) return;
    put_varint(out, f->key);
    if ((f->key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
        put_varint(out, (uint64_t)some_integer(seed));
    else if ((f->key & 7) == PROTOBUF_C_WIRE_TYPE_32BIT)
        put(out, &(float){some_float(seed)}, sizeof(float));
    else
        put_other_bytes(out, f, seed);
}

typedef struct {
    size_t count, chosen; /* of the fields so far, and the one to change */
    unsigned seed;
} mutation;

static void keep(const field *f, unsigned *seed) {
    size_t size = (size_t)(f->end - f->start);
    if (size > LARGEST_KEPT || pick(seed, 64)) return;
    struct kept_field *k = &kept[pick(seed, KEPT_FIELDS)];
    *k = (struct kept_field){f->owner, f->key, size};
    memcpy(k->bytes, f->start, size);
}

static const output *rewrite(message_type type, const uint8_t *at, const uint8_t *end, int depth,
                             mutation *m) {
    static output outputs[MOST_DEPTH + 1];
    output *out = &outputs[depth];
    out->size = 0;
    for (field f; at < end; at = f.end) {
        f = read_field(type, at, end);
        keep(&f, &m->seed);
        if (m->count++ == m->chosen) {
            put_changed(out, &f, &m->seed);
        } else if (f.type && depth < MOST_DEPTH) {
            const output *inner = rewrite(f.type, f.body, f.end, depth + 1, m);
            put_varint(out, f.key);
            put_varint(out, inner->size);
            put(out, inner->bytes, inner->size);
        } else {
            put(out, f.start, (size_t)(f.end - f.start));
        }
    }
    return out;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (!size || !pick(&seed, 16)) return LLVMFuzzerMutate(data, size, most);
    mutation m = {0, SIZE_MAX, seed};
    rewrite(&onnx__model_proto__descriptor, data, data + size, 0, &m);
    m = (mutation){0, pick(&seed, m.count), m.seed};
    const output *changed = rewrite(&onnx__model_proto__descriptor, data, data + size, 0, &m);
    if (changed->size > most) return size;
    memcpy(data, changed->bytes, changed->size);
    return changed->size;
}
