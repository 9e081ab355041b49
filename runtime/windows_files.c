/* Files and the environment, on Windows. Paths are UTF-8, whatever the code page. */
#include "runtime/internal.h"

#ifdef KT_RT_WINDOWS

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

const char *kt_rt_os_setting(const char *name) {
    return getenv(name);
}

void kt_rt_os_yield(void) {
    SwitchToThread();
}

static const char os_not_regular[] = "it is not a regular file";

/* Why the last call of Windows failed. Its own messages would need memory that outlasts a call. */
static const char *os_last_cause(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return "No such file or directory";
    case ERROR_ACCESS_DENIED: return "Permission denied";
    case ERROR_WRITE_PROTECT: return "Read-only file system";
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return "No space left on device";
    case ERROR_TOO_MANY_OPEN_FILES: return "Too many open files";
    case ERROR_FILENAME_EXCED_RANGE: return "File name too long";
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME: return "Windows allows no such name";
    case ERROR_NO_UNICODE_TRANSLATION: return "the path is not UTF-8";
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE: return "another program is using it";
    case ERROR_HANDLE_EOF: return "the file shrank while it was being read";
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return kt_rt_out_of_memory;
    default: return "Input/output error";
    }
}

/* Paths */

enum { LONGEST_PREFIX = 8, LONGEST_ENDING = 32 };

/* Only a whole path after \\?\ may be longer than MAX_PATH. `path` has room for that prefix. */
static void os_lift_length_limit(wchar_t *path) {
    bool is_on_server = path[0] == L'\\' && path[1] == L'\\';
    if (is_on_server && (path[2] == L'?' || path[2] == L'.')) return;
    const wchar_t *prefix = is_on_server ? L"\\\\?\\UNC" : L"\\\\?\\", *rest = path + is_on_server;
    memmove(path + wcslen(prefix), rest, (wcslen(rest) + 1) * sizeof *path);
    memcpy(path, prefix, wcslen(prefix) * sizeof *path);
}

/* Gives the path in the form that Windows takes, which the caller frees. */
static const char *os_widen(const char *path, wchar_t **whole) {
    *whole = NULL;
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (!count) return os_last_cause();
    wchar_t *given = calloc((size_t)count, sizeof *given);
    if (!given) return kt_rt_out_of_memory;
    MultiByteToWideChar(CP_UTF8, 0, path, -1, given, count);

    /* Another thread may change the current folder between two calls. */
    const char *cause = NULL;
    for (DWORD room = 0, needed; !cause; room = needed) {
        needed = GetFullPathNameW(given, room, *whole, NULL);
        if (needed && needed < room) break;
        cause = needed ? NULL : os_last_cause();
        free(*whole);
        *whole = cause ? NULL : calloc(needed + LONGEST_PREFIX, sizeof **whole);
        if (!cause && !*whole) cause = kt_rt_out_of_memory;
    }
    free(given);
    if (!cause) os_lift_length_limit(*whole);
    return cause;
}

/* Reading */

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* The stream owns the handle, which is closed if there can be none. */
static FILE *os_stream_over(HANDLE handle, int flags, const char *mode) {
    int descriptor = _open_osfhandle((intptr_t)handle, flags | _O_NOINHERIT);
    FILE *file = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (descriptor < 0)
        CloseHandle(handle);
    else if (!file)
        _close(descriptor);
    return file;
}

static HANDLE os_handle_of(FILE *file) {
    intptr_t handle = _get_osfhandle(_fileno(file));
    return (HANDLE)handle;
}

/* A folder opens only with the flag for backups. */
static const char *os_open_regular(const wchar_t *path, DWORD rights, HANDLE *handle,
                                   BY_HANDLE_FILE_INFORMATION *facts) {
    *handle =
        CreateFileW(path, rights, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (*handle == INVALID_HANDLE_VALUE) return os_last_cause();
    if (GetFileType(*handle) == FILE_TYPE_DISK && GetFileInformationByHandle(*handle, facts) &&
        !(facts->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY))
        return NULL;
    CloseHandle(*handle);
    return os_not_regular;
}

const char *kt_rt_os_open_file(const char *path, FILE **file, uint64_t *bytes) {
    wchar_t *wide;
    HANDLE handle = NULL;
    BY_HANDLE_FILE_INFORMATION facts = {0};
    const char *cause = os_widen(path, &wide);
    if (!cause) cause = os_open_regular(wide, GENERIC_READ, &handle, &facts);
    free(wide);
    if (cause) return cause;
    *bytes = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow;
    *file = os_stream_over(handle, _O_RDONLY, "rb");
    return *file ? NULL : strerror(errno);
}

const char *kt_rt_os_read_file(FILE *file, uint64_t offset, void *data, size_t bytes) {
    enum { LARGEST_READ = 1 << 30 };
    for (size_t done = 0; done < bytes;) {
        DWORD wanted = bytes - done < LARGEST_READ ? (DWORD)(bytes - done) : LARGEST_READ, got;
        OVERLAPPED place = {0};
        place.Offset = (DWORD)(offset + done);
        place.OffsetHigh = (DWORD)((offset + done) >> 32);
        if (!ReadFile(os_handle_of(file), (char *)data + done, wanted, &got, &place))
            return os_last_cause();
        if (!got) return "the file shrank while it was being read";
        done += got;
    }
    return NULL;
}

/* Mapping */

static void os_unmap(void *start) {
    UnmapViewOfFile(start);
}

const char *kt_rt_os_map_file(FILE *file, uint64_t bytes, kt_array **contents) {
    HANDLE mapping = CreateFileMappingW(os_handle_of(file), NULL, PAGE_WRITECOPY, 0, 0, NULL);
    if (!mapping) return os_last_cause();
    void *start = MapViewOfFile(mapping, FILE_MAP_COPY, 0, 0, (size_t)bytes);
    const char *cause = start ? NULL : os_last_cause();
    CloseHandle(mapping);
    if (cause) return cause;
    *contents = kt_array_wrap(KT_U8, 1, &(int64_t){(int64_t)bytes}, start, os_unmap, start);
    if (!*contents) os_unmap(start);
    return *contents ? NULL : kt_rt_out_of_memory;
}

/* A page at either end may also hold a neighbour. A reset spares the paging file, and unlocking
 * pages that are not locked takes them out of the working set. */
void kt_rt_os_drop_pages(void *data, size_t bytes) {
    SYSTEM_INFO machine;
    GetSystemInfo(&machine);
    size_t page = machine.dwPageSize, skipped = (0 - (uintptr_t)data) % page;
    if (bytes < skipped + page) return;
    char *start = (char *)data + skipped;
    size_t whole_bytes = (bytes - skipped) / page * page;
    MEMORY_BASIC_INFORMATION region;
    if (VirtualQuery(start, &region, sizeof region) && region.Type == MEM_PRIVATE)
        VirtualAlloc(start, whole_bytes, MEM_RESET, PAGE_READWRITE);
    VirtualUnlock(start, whole_bytes);
}

/* Writing */

/* Makes an empty file beside `path`, passing over those of other threads and of killed saves. */
static HANDLE os_create_beside(const wchar_t *path, const char *kind, wchar_t *name) {
    size_t length = wcslen(path);
    memcpy(name, path, length * sizeof *path);
    for (unsigned attempt = 0;; attempt++) {
        char ending[LONGEST_ENDING];
        snprintf(ending, sizeof ending, ".%u-%u.%s", (unsigned)GetCurrentProcessId(), attempt,
                 kind);
        MultiByteToWideChar(CP_UTF8, 0, ending, -1, name + length, LONGEST_ENDING);
        HANDLE handle =
            CreateFileW(name, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        if (handle != INVALID_HANDLE_VALUE || GetLastError() != ERROR_FILE_EXISTS) return handle;
    }
}

static const char *os_fill_file(HANDLE handle, kt_rt_file_writer *writer, const void *context) {
    FILE *file = os_stream_over(handle, _O_WRONLY, "wb");
    if (!file) return strerror(errno);
    writer(file, context);
    const char *cause = ferror(file) || fflush(file) != 0 ? strerror(errno) : NULL;
    if (!cause && !FlushFileBuffers(handle)) cause = os_last_cause();
    return fclose(file) != 0 && !cause ? strerror(errno) : cause;
}

static const char *os_move(const wchar_t *from, const wchar_t *to) {
    bool has_moved = MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
    return has_moved ? NULL : os_last_cause();
}

/* DeleteFileW refuses a file that is mapped. This way, it goes when its last user does. */
static void os_delete(const wchar_t *path) {
    HANDLE handle =
        CreateFileW(path, DELETE, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_DELETE_ON_CLOSE, NULL);
    if (handle != INVALID_HANDLE_VALUE) CloseHandle(handle);
}

/* Windows does not replace a file that is mapped or being read, but does rename one. */
static const char *os_move_over_busy_file(const wchar_t *draft, const wchar_t *path,
                                          wchar_t *aside) {
    HANDLE reserved = os_create_beside(path, "old", aside);
    if (reserved == INVALID_HANDLE_VALUE) return os_last_cause();
    CloseHandle(reserved);
    const char *cause = os_move(path, aside);
    if (!cause) {
        cause = os_move(draft, path);
        if (cause) {
            os_move(aside, path);
            return cause;
        }
    }
    os_delete(aside);
    return cause;
}

static const char *os_replace(const wchar_t *path, wchar_t *draft, wchar_t *aside,
                              kt_rt_file_writer *writer, const void *context) {
    HANDLE handle;
    BY_HANDLE_FILE_INFORMATION old = {0};
    const char *cause = os_open_regular(path, FILE_READ_ATTRIBUTES, &handle, &old);
    if (cause == os_not_regular) return cause;
    bool exists = !cause;
    if (exists) CloseHandle(handle);
    if (old.dwFileAttributes & FILE_ATTRIBUTE_READONLY) return "it is read-only";

    handle = os_create_beside(path, "part", draft);
    if (handle == INVALID_HANDLE_VALUE) return os_last_cause();
    cause = os_fill_file(handle, writer, context);
    if (!cause) {
        cause = os_move(draft, path);
        if (cause && exists) cause = os_move_over_busy_file(draft, path, aside);
    }
    if (cause) os_delete(draft);
    return cause;
}

const char *kt_rt_os_replace_file(const char *path, kt_rt_file_writer *writer,
                                  const void *context) {
    wchar_t *wide;
    const char *cause = os_widen(path, &wide);
    if (cause) return cause;
    size_t room = wcslen(wide) + LONGEST_ENDING;
    wchar_t *names = calloc(2 * room, sizeof *names);
    cause = names ? os_replace(wide, names, names + room, writer, context) : kt_rt_out_of_memory;
    free(names);
    free(wide);
    return cause;
}

#endif
