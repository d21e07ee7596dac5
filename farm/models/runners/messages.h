/* What the runner tells farm, and the words of TFLite and the delegate that explain a failure. */
#ifndef FARM_MESSAGES_H
#define FARM_MESSAGES_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIKE_PRINTF __attribute__((format(printf, 1, 2)))

enum { LONGEST_COMPLAINT = 2000, COMPLAINTS_KEPT = 8 };

static const char *mark;
static int pipe_to_farm;

static struct {
    char *text;
    size_t length;
} message;

/* The latest of this stage. Most are harmless, so they count only once something fails. */
static char complaints[COMPLAINTS_KEPT][LONGEST_COMPLAINT];
static size_t complaint_count;

static void open_messages(const char *given_mark) {
    mark = given_mark;
    pipe_to_farm = dup(STDOUT_FILENO); /* A delegate may redirect the original. */
    setvbuf(stdout, NULL, _IONBF, 0);
}

LIKE_PRINTF static void add_words(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    message.text = realloc(message.text, message.length + length + 1);
    if (!message.text) abort();
    va_start(arguments, format);
    vsnprintf(message.text + message.length, length + 1, format, arguments);
    va_end(arguments);
    message.length += length;
}

static void begin_message(const char *name) {
    message.length = 0;
    add_words("@%s %s", mark, name);
}

static void end_message(void) {
    add_words("\n");
    fflush(NULL);
    for (size_t sent = 0; sent < message.length;) {
        ssize_t count = write(pipe_to_farm, message.text + sent, message.length - sent);
        if (count < 0 && errno != EINTR) _exit(EXIT_FAILURE);
        if (count > 0) sent += (size_t)count;
    }
}

static void send_message(const char *name, const char *text) {
    begin_message(name);
    if (text) add_words(" %s", text);
    end_message();
}

static void enter_stage(const char *name) {
    complaint_count = 0;
    send_message("stage", name);
}

/* For a file that `errno` tells of. That is the device's fault, and no trial's. */
__attribute__((noreturn)) static void give_up(const char *path) {
    const char *reason = strerror(errno);
    begin_message("fault");
    add_words(" %s: %.*s", reason, LONGEST_COMPLAINT, path);
    end_message();
    _exit(EXIT_FAILURE);
}

static void keep_complaint(const char *text) {
    for (text += strspn(text, "\r\n"); *text; text += strspn(text, "\r\n")) {
        size_t length = strcspn(text, "\r\n");
        char *place = complaints[complaint_count++ % COMPLAINTS_KEPT];
        snprintf(place, LONGEST_COMPLAINT, "%.*s", (int)length, text);
        text += length;
    }
}

/* For a delegate. It is printed at once, since a crash may follow. */
static void complain(const char *text) {
    if (!text) return;
    printf("%s\n", text);
    keep_complaint(text);
}

/* For TFLite. */
static void report(void *unused, const char *format, va_list arguments) {
    char text[LONGEST_COMPLAINT];
    (void)unused;
    vsnprintf(text, sizeof text, format, arguments);
    complain(text);
}

/* Fails the trial with this stage's complaints. Without any, farm quotes what was printed. */
static bool refused(void) {
    if (!complaint_count) send_message("error", "");
    size_t first = complaint_count > COMPLAINTS_KEPT ? complaint_count - COMPLAINTS_KEPT : 0;
    for (size_t index = first; index < complaint_count; index++)
        send_message("error", complaints[index % COMPLAINTS_KEPT]);
    return false;
}

/* Fails the trial for a reason of the runner's own. */
LIKE_PRINTF static bool failed(const char *format, ...) {
    char reason[LONGEST_COMPLAINT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    complaint_count = 0;
    keep_complaint(reason);
    return refused();
}

#endif
