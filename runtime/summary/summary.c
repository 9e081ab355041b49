/* The event file. Nothing is buffered, so a run that is killed loses no event. */
#include "runtime/summary/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct kt_summary {
    int descriptor;
    off_t length; /* of the events that are whole */
    char path[];
};

enum { LONGEST_FILE_NAME = 80 };

static kt_status fail(kt_message *error, kt_status status, const char *path, const char *cause) {
    if (error)
        snprintf(error->text, sizeof error->text, "cannot write summaries to '%.320s': %s", path,
                 cause);
    return status;
}

/* This and the next two return an errno, or 0. */
static int make_folders(char *path) {
    for (char *end = path; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char kept = *end;
        *end = '\0';
        int cause = mkdir(path, 0777) == 0 ? 0 : errno;
        *end = kept;
        if (cause && cause != EEXIST) return cause;
    }
    return 0;
}

/* TensorBoard reads the files that have "tfevents" in their names, in the order of those names. */
static int create_file(kt_summary *summary) {
    char *name = summary->path + strlen(summary->path);
    for (unsigned attempt = 0;; attempt++) {
        snprintf(name, LONGEST_FILE_NAME, "/events.out.tfevents.%010lld.%010ld.%04u",
                 (long long)time(NULL), (long)getpid(), attempt);
        summary->descriptor = open(summary->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (summary->descriptor >= 0) return 0;
        if (errno != EEXIST) return errno;
    }
}

/* A part of an event would hide all that follow it, so a failure takes the part back. */
static int append(kt_summary *summary, const kt_rt_event *event) {
    for (size_t done = 0; done < event->length;) {
        ssize_t bytes = pwrite(summary->descriptor, event->bytes + done, event->length - done,
                               summary->length + (off_t)done);
        int cause = bytes < 0 ? errno : 0;
        if (cause == EINTR) continue;
        if (cause) return ftruncate(summary->descriptor, summary->length) == 0 ? cause : errno;
        done += (size_t)bytes;
    }
    summary->length += (off_t)event->length;
    return 0;
}

kt_summary *kt_summary_open(const char *folder, kt_message *error) {
    if (!folder || !*folder) {
        fail(error, KT_ERROR_ARGUMENT, "", "the folder is NULL or has no name");
        return NULL;
    }
    kt_summary *summary = malloc(sizeof *summary + strlen(folder) + LONGEST_FILE_NAME);
    if (!summary) {
        fail(error, KT_ERROR_MEMORY, folder, strerror(ENOMEM));
        return NULL;
    }
    *summary = (kt_summary){.descriptor = -1};
    memcpy(summary->path, folder, strlen(folder) + 1);

    kt_rt_event version;
    kt_rt_event_of_version(&version);
    int cause = make_folders(summary->path);
    if (!cause) cause = create_file(summary);
    if (!cause) cause = append(summary, &version);
    if (!cause) return summary;
    fail(error, KT_ERROR_FILE, folder, strerror(cause));
    if (summary->descriptor >= 0) remove(summary->path);
    kt_summary_close(summary);
    return NULL;
}

static kt_status check(const kt_summary *summary, const char *tag, kt_message *error) {
    if (!summary) return fail(error, KT_ERROR_ARGUMENT, "", "the summary is NULL");
    const char *cause = kt_rt_event_tag_fault(tag);
    return cause ? fail(error, KT_ERROR_ARGUMENT, summary->path, cause) : KT_OK;
}

static kt_status record(kt_summary *summary, const kt_rt_event *event, kt_message *error) {
    int cause = append(summary, event);
    return cause ? fail(error, KT_ERROR_FILE, summary->path, strerror(cause)) : KT_OK;
}

kt_status kt_summary_scalar(kt_summary *summary, const char *tag, int64_t step, double value,
                            kt_message *error) {
    if (check(summary, tag, error) != KT_OK) return KT_ERROR_ARGUMENT;
    kt_rt_event event;
    kt_rt_event_of_scalar(&event, tag, step, (float)value);
    return record(summary, &event, error);
}

kt_status kt_summary_histogram(kt_summary *summary, const char *tag, int64_t step,
                               const kt_buffer *values, kt_message *error) {
    if (check(summary, tag, error) != KT_OK) return KT_ERROR_ARGUMENT;
    kt_rt_histogram histogram;
    if (!kt_rt_histogram_of(values, &histogram))
        return fail(error, KT_ERROR_ARGUMENT, summary->path, "the buffer is not valid");
    kt_rt_event event;
    kt_rt_event_of_histogram(&event, tag, step, &histogram);
    return record(summary, &event, error);
}

void kt_summary_close(kt_summary *summary) {
    if (summary && summary->descriptor >= 0) close(summary->descriptor);
    free(summary);
}
