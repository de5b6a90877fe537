// Builds text without malloc or stdio, so that it may run in a signal handler. A text belongs to one thread.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

// Starts in the caller's storage and moves to mapped memory when it outgrows that. `bytes` is always terminated.
struct text {
    char *bytes;
    size_t length;
    size_t capacity;
    bool mapped;
    bool cut;    // memory ran out, and the end is missing
    bool colour; // whether text_style does anything
};

enum style { STYLE_PLAIN, STYLE_ERROR, STYLE_WARNING, STYLE_HEADING, STYLE_ADVICE, STYLE_FAINT };

struct text text_start(char *storage, size_t size);
void text_end(struct text *text);

// Declares a text that starts in `size` bytes of the stack. text_end is called when it goes out of scope.
#define LOCAL_TEXT(name, size) \
    char name##_storage[size]; \
    __attribute__((cleanup(text_end))) struct text name = text_start(name##_storage, size)

// Appends bytes as they are.
void text_append(struct text *text, const char *bytes, size_t length);

// Takes %s, %.*s, %d, %u, %x and %p, with a width and with l or z. In a string, control characters and bytes that are
// not UTF-8 become \xNN.
void text_print(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_print_list(struct text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));

void text_style(struct text *text, enum style style);

// Starts a message with "==PID== umguard: ".
void text_prefix(struct text *text);

// Starts a message with "==PID== umguard: warning: ".
void text_warning_prefix(struct text *text);

// Ends the line. A text that was cut gives up some of its end, so that `room` more bytes will fit.
void text_end_line(struct text *text, size_t room);

// "" or "s", to follow a noun.
const char *plural(unsigned long count);
