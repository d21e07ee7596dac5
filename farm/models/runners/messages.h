/* What the runner tells farm, and the words of TFLite and the delegate that explain a failure. */
#ifndef FARM_MESSAGES_H
#define FARM_MESSAGES_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIKE_PRINTF __attribute__((format(printf, 1, 2)))

enum { LONGEST_COMPLAINT = 2000, COMPLAINTS_KEPT = 32 };

static const char *mark;

static struct {
    char *text;
    size_t length;
} message;

/* The latest of this stage. Most are harmless, so they count only once something fails. */
static char complaints[COMPLAINTS_KEPT][LONGEST_COMPLAINT];
static size_t complaint_count;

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
    if (write(STDOUT_FILENO, message.text, message.length) < 0) _exit(1); /* farm has gone. */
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

/* Fails the trial with this stage's complaints, or with `otherwise` if there are none. */
static bool refused(const char *otherwise) {
    if (!complaint_count) keep_complaint(otherwise);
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
    return refused(reason);
}

#endif
