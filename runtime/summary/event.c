/* TensorBoard's events. Each is a protocol buffer in a record: its length as a little-endian u64,
 * the length's checksum, the message, and the message's checksum. */
#include "runtime/summary/internal.h"

#include <string.h>
#include <time.h>

#include "runtime/utf8.h"

/* Protocol buffers */

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

static void put_raw(kt_rt_event *event, const void *data, size_t bytes) {
    memcpy(event->bytes + event->length, data, bytes);
    event->length += bytes;
}

static void put_varint(kt_rt_event *event, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        event->bytes[event->length++] = (uint8_t)(value | 0x80);
    event->bytes[event->length++] = (uint8_t)value;
}

static void put_key(kt_rt_event *event, unsigned field, unsigned wire) {
    put_varint(event, field << 3 | wire);
}

static void put_double(kt_rt_event *event, unsigned field, double value) {
    put_key(event, field, WIRE_64_BITS);
    put_raw(event, &value, sizeof value);
}

static void put_bytes(kt_rt_event *event, unsigned field, const void *data, size_t bytes) {
    put_key(event, field, WIRE_BYTES);
    put_varint(event, bytes);
    put_raw(event, data, bytes);
}

/* A varint may be padded, so the length of an inner message always takes two bytes. */
_Static_assert(sizeof(kt_rt_event) < 1 << 14, "two bytes of a varint hold 14 bits");

static size_t begin_message(kt_rt_event *event, unsigned field) {
    put_key(event, field, WIRE_BYTES);
    return event->length += 2;
}

static void end_message(kt_rt_event *event, size_t start) {
    size_t length = event->length - start;
    event->bytes[start - 2] = (uint8_t)(length | 0x80);
    event->bytes[start - 1] = (uint8_t)(length >> 7);
}

/* Records */

enum { RECORD_HEAD = sizeof(uint64_t) + sizeof(uint32_t) };

/* CRC-32C, rotated and offset as the format asks. */
static uint32_t checksum(const uint8_t *bytes, size_t count) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

static void close_record(kt_rt_event *event) {
    uint64_t length = event->length - RECORD_HEAD;
    memcpy(event->bytes, &length, sizeof length);
    uint32_t of_length = checksum(event->bytes, sizeof length);
    uint32_t of_message = checksum(event->bytes + RECORD_HEAD, length);
    memcpy(event->bytes + sizeof length, &of_length, sizeof of_length);
    put_raw(event, &of_message, sizeof of_message);
}

/* Events, with the numbers of the fields in TensorBoard's messages */

enum { EVENT_WALL_TIME = 1, EVENT_STEP = 2, EVENT_FILE_VERSION = 3, EVENT_SUMMARY = 5 };
enum { SUMMARY_VALUE = 1 };
enum { VALUE_TAG = 1, VALUE_SCALAR = 2, VALUE_HISTOGRAM = 5 };
enum {
    HISTOGRAM_LEAST = 1,
    HISTOGRAM_GREATEST,
    HISTOGRAM_COUNT,
    HISTOGRAM_SUM,
    HISTOGRAM_SUM_OF_SQUARES,
    HISTOGRAM_RIGHT_EDGES,
    HISTOGRAM_COUNTS
};

static void begin_event(kt_rt_event *event) {
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    event->length = RECORD_HEAD;
    put_double(event, EVENT_WALL_TIME, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
}

typedef struct {
    size_t summary, value;
} open_messages;

static open_messages begin_value(kt_rt_event *event, const char *tag, int64_t step) {
    open_messages starts;
    begin_event(event);
    put_key(event, EVENT_STEP, WIRE_VARINT);
    put_varint(event, (uint64_t)step);
    starts.summary = begin_message(event, EVENT_SUMMARY);
    starts.value = begin_message(event, SUMMARY_VALUE);
    put_bytes(event, VALUE_TAG, tag, strlen(tag));
    return starts;
}

static void end_value(kt_rt_event *event, open_messages starts) {
    end_message(event, starts.value);
    end_message(event, starts.summary);
    close_record(event);
}

void kt_rt_event_of_version(kt_rt_event *event) {
    static const char version[] = "brain.Event:2";
    begin_event(event);
    put_bytes(event, EVENT_FILE_VERSION, version, strlen(version));
    close_record(event);
}

void kt_rt_event_of_scalar(kt_rt_event *event, const char *tag, int64_t step, float value) {
    open_messages starts = begin_value(event, tag, step);
    put_key(event, VALUE_SCALAR, WIRE_32_BITS);
    put_raw(event, &value, sizeof value);
    end_value(event, starts);
}

void kt_rt_event_of_histogram(kt_rt_event *event, const char *tag, int64_t step,
                              const kt_rt_histogram *histogram) {
    open_messages starts = begin_value(event, tag, step);
    size_t start = begin_message(event, VALUE_HISTOGRAM);
    size_t list_bytes = histogram->buckets * sizeof(double);
    put_double(event, HISTOGRAM_LEAST, histogram->least);
    put_double(event, HISTOGRAM_GREATEST, histogram->greatest);
    put_double(event, HISTOGRAM_COUNT, histogram->count);
    put_double(event, HISTOGRAM_SUM, histogram->sum);
    put_double(event, HISTOGRAM_SUM_OF_SQUARES, histogram->sum_of_squares);
    put_bytes(event, HISTOGRAM_RIGHT_EDGES, histogram->right_edges, list_bytes);
    put_bytes(event, HISTOGRAM_COUNTS, histogram->counts, list_bytes);
    end_message(event, start);
    end_value(event, starts);
}

/* One string that is not UTF-8 makes TensorBoard give up on the file. */
const char *kt_rt_event_tag_fault(const char *tag) {
    if (!tag || !*tag) return "the tag is NULL or empty";
    if (strlen(tag) > KT_MAX_TAG_BYTES) return "the tag is longer than 1024 bytes";
    while (kt_rt_utf8_length(tag))
        tag += kt_rt_utf8_length(tag);
    return *tag ? "the tag is not UTF-8" : NULL;
}
