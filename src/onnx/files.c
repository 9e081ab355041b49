/* Reading a model's file, and those of its external data. */
#define _XOPEN_SOURCE 700 /* realpath */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "onnx/importer.h"

/* Opening a pipe or a device could wait for ever, so this comes before any reading. */
static size_t size_of_file(importer *im, const char *path, const char *subject) {
    struct stat status;
    if (stat(path, &status) != 0) onnx_refuse(im, "cannot read %s: %s", subject, strerror(errno));
    if (!S_ISREG(status.st_mode)) onnx_refuse(im, "cannot read %s: it is no plain file", subject);
    return (size_t)status.st_size;
}

static void *read_range(importer *im, const char *path, const char *subject, size_t offset,
                        size_t bytes) {
    char *data = arena_alloc(&im->passing, bytes, 1);
    if (!data) onnx_refuse(im, "out of memory");
    int file = open(path, O_RDONLY | O_CLOEXEC), error = file < 0 ? errno : 0;
    for (size_t done = 0; done < bytes && !error;) {
        ssize_t count = pread(file, data + done, bytes - done, (off_t)(offset + done));
        if (count > 0)
            done += count;
        else if (!count || errno != EINTR)
            error = count ? errno : EIO;
    }
    if (file >= 0) close(file);
    if (error) onnx_refuse(im, "cannot read %s: %s", subject, strerror(error));
    return data;
}

const uint8_t *onnx_read_file(importer *im, size_t *bytes) {
    *bytes = size_of_file(im, im->path, "the file");
    if (*bytes > INT32_MAX) onnx_refuse(im, "the file is larger than the 2 GiB that ONNX allows");
    return read_range(im, im->path, "the file", 0, *bytes);
}

/* External data */

static const char *folder_of(importer *im, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? text_format(&im->memory, "%.*s", (int)(slash + 1 - path), path) : ".";
}

/* Without links. NULL if it does not exist. */
static const char *resolved(importer *im, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? arena_string(&im->memory, real) : NULL;
}

static bool is_within(importer *im, const char *real, const char *folder) {
    folder = resolved(im, folder);
    if (!folder) return false;
    size_t length = same_text(folder, "/") ? 0 : strlen(folder);
    return strncmp(real, folder, length) == 0 && real[length] == '/';
}

static bool climbs(importer *im, const char *location) {
    return *location == '/' || strstr(text_format(&im->memory, "/%s/", location), "/../");
}

/* The top of the Hugging Face cache that stores a file, or "". It keeps some files with their
 * repository, and others in a store that all repositories share. */
static const char *cache_of(importer *im, const char *real) {
    static const char *const places[] = {"/*--*/blobs/*", "/blobs/[0-9a-f][0-9a-f]/*"};
    for (const char *rest = real; rest; rest = strchr(rest + 1, '/'))
        for (size_t i = 0; i < COUNT_OF(places); i++)
            if (fnmatch(places[i], rest, FNM_PATHNAME) == 0)
                return text_format(&im->memory, "%.*s", (int)(rest + 1 - real), real);
    return "";
}

/* Download caches link a model and its data from its folder to the place where they store both. */
static bool is_stored_with_model(importer *im, const char *real) {
    const char *model = im->path ? resolved(im, im->path) : NULL;
    if (!model) return false;
    const char *cache = cache_of(im, model);
    return is_within(im, real, folder_of(im, model)) ||
           (*cache && same_text(cache, cache_of(im, real)));
}

static const char *locate(importer *im, const char *location, const char *subject) {
    if (!im->options.folder && !im->path)
        onnx_refuse(im, "cannot read %s: a model in memory needs the option `folder`", subject);
    const char *folder = im->options.folder ? im->options.folder : folder_of(im, im->path);
    if (!climbs(im, location)) {
        const char *real = resolved(im, text_format(&im->memory, "%s/%s", folder, location));
        if (!real) onnx_refuse(im, "cannot read %s: %s", subject, strerror(errno));
        if (is_within(im, real, folder) || is_stored_with_model(im, real)) return real;
    }
    onnx_refuse(im, "%s lies outside the model's folder", subject);
}

static const char *entry(const tensor_proto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++)
        if (same_text(proto->external_data[i]->key, key)) return proto->external_data[i]->value;
    return NULL;
}

static size_t number_entry(importer *im, const tensor_proto *proto, const char *key, size_t usual) {
    enum { MOST_DIGITS = 18 };
    const char *digits = entry(proto, key);
    if (!digits) return usual;
    if (!*digits || strlen(digits) > MOST_DIGITS || digits[strspn(digits, "0123456789")])
        onnx_refuse(im, "tensor '%s' has the external %s '%s'", proto->name, key, digits);
    return strtoull(digits, NULL, 10);
}

void *onnx_read_external(importer *im, const tensor_proto *proto, size_t bytes) {
    enum { POINTER_BYTES = 200 };
    const char *location = entry(proto, "location");
    if (!location || !*location) onnx_refuse(im, "tensor '%s' names no file", proto->name);
    const char *subject =
        text_format(&im->memory, "'%s', the data of '%s',", location, proto->name);
    const char *path = locate(im, location, subject);
    if (im->options.on_file) im->options.on_file(im->options.on_file_user, path);
    size_t offset = number_entry(im, proto, "offset", 0), size = size_of_file(im, path, subject);
    if (size < POINTER_BYTES)
        onnx_refuse_pointer(im, subject, read_range(im, path, subject, 0, size), size);
    if (number_entry(im, proto, "length", bytes) != bytes)
        onnx_refuse(im, "%s has the length %s, but the shape needs %zu bytes", subject,
                    entry(proto, "length"), bytes);
    if (offset > size || bytes > size - offset)
        onnx_refuse(im, "%s is truncated: it has %zu bytes, and needs %zu", subject, size,
                    offset + bytes);
    return read_range(im, path, subject, offset, bytes);
}
