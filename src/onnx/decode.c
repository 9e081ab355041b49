/* From bytes to messages. protobuf-c recurses without a limit, passes over fields that it does not
 * know and never says what is wrong, so a scan of the wire format goes first. */
#include "onnx/importer.h"

/* A subgraph lies three messages below its parent: in an attribute of a node. */
enum { MOST_DEPTH = 3 * MOST_NESTING + 8 };

typedef struct {
    importer *im;
    const uint8_t *start, *at;
} scanner;

static _Noreturn void refuse_damage(const scanner *s) {
    onnx_refuse(s->im, "this is not an ONNX model, or it is damaged at byte %td", s->at - s->start);
}

static const uint8_t *end_of(const scanner *s, uint64_t bytes, const uint8_t *end, int depth) {
    if (bytes <= (uint64_t)(end - s->at)) return s->at + bytes;
    if (depth) refuse_damage(s);
    onnx_refuse(s->im, "the file is truncated, or is not an ONNX model: it ends after %td bytes",
                end - s->start);
}

static uint64_t read_varint(scanner *s, const uint8_t *end, int depth) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        s->at = end_of(s, 1, end, depth);
        number |= (uint64_t)(s->at[-1] & 0x7f) << shift;
        if (s->at[-1] < 0x80) return number;
    }
    refuse_damage(s);
}

/* Reads up to the bytes of a field, and returns their count. */
static uint64_t read_length(scanner *s, uint64_t wire_type, const uint8_t *end, int depth) {
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT: read_varint(s, end, depth); return 0;
    case PROTOBUF_C_WIRE_TYPE_32BIT: return 4;
    case PROTOBUF_C_WIRE_TYPE_64BIT: return 8;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED: return read_varint(s, end, depth);
    default: refuse_damage(s);
    }
}

static void scan(scanner *s, const ProtobufCMessageDescriptor *type, const uint8_t *end,
                 int depth) {
    if (depth > MOST_DEPTH)
        onnx_refuse(s->im, "the model is nested deeper than the limit of %d levels", MOST_NESTING);
    uint64_t seen = 0;
    while (s->at < end) {
        uint64_t key = read_varint(s, end, depth), number = key >> 3;
        if (!number || number > INT32_MAX) refuse_damage(s);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)number);
        if (!field)
            onnx_refuse(s->im,
                        "this is not an ONNX model of IR version %d or older: %s has no field "
                        "%" PRIu64,
                        NEWEST_IR_VERSION, type->short_name, number);
        uint64_t length = read_length(s, key & 7, end, depth);
        const uint8_t *next = end_of(s, length, end, depth);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            /* Merging the copies of a single field would take quadratic time and memory. */
            uint64_t bit = (uint64_t)(field->label != PROTOBUF_C_LABEL_REPEATED) << number % 64;
            if (seen & bit) refuse_damage(s);
            seen |= bit;
            scan(s, field->descriptor, next, depth + 1);
        }
        s->at = next;
    }
}

static void *allocate(void *memory, size_t bytes) {
    return arena_alloc(memory, bytes, 1);
}

static void leave_to_arena(void *memory, void *pointer) {
    (void)memory, (void)pointer;
}

const model_proto *onnx_decode(importer *im, const uint8_t *data, size_t bytes) {
    if (!bytes) onnx_refuse(im, "the file is empty");
    onnx_refuse_pointer(im, "this", data, bytes);
    scan(&(scanner){im, data, data}, &onnx__model_proto__descriptor, data + bytes, 0);
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &im->memory};
    const model_proto *model = onnx__model_proto__unpack(&allocator, bytes, data);
    if (!model) onnx_refuse(im, "this is not an ONNX model, or it is damaged");
    if (!model->graph || !model->n_opset_import)
        onnx_refuse(im, "the file is truncated, or is not an ONNX model: it has no %s",
                    model->graph ? "opset" : "graph");
    if (model->ir_version > NEWEST_IR_VERSION)
        onnx_refuse(im, "the model has IR version %" PRId64 ", and the newest known is %d",
                    model->ir_version, NEWEST_IR_VERSION);
    return model;
}

void onnx_refuse_pointer(importer *im, const char *subject, const void *data, size_t bytes) {
    static const char start[] = "version https://git-lfs";
    if (bytes >= strlen(start) && memcmp(data, start, strlen(start)) == 0)
        onnx_refuse(im, "%s is a Git LFS pointer; fetch the real file with 'git lfs pull'",
                    subject);
}
