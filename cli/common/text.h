/* Printing errors, and text that comes from files, which may hold any bytes.
 *
 * Throughout the command, a function that fails prints the cause and returns false. */
#ifndef QX_CLI_TEXT_H
#define QX_CLI_TEXT_H

#include "qexact/qexact.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Prints "qexact: " and a message, made safe for a terminal, on standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* complain() that yields false. A macro, so that analysers see the result. */
#define FAIL(...) (complain(__VA_ARGS__), false)
#define FAIL_MEMORY() FAIL("out of memory")
#define FAIL_FILE(path, verb) FAIL("%s: cannot " verb " the file: %s", path, strerror(errno))

typedef struct {
    char text[1024];
} complaint;

/* Keeps the calling thread's latest complaint in `to`, and prints none, until called with NULL. */
void divert_complaints(complaint *to);

/* calloc() that complains if it fails, and does not give NULL for a count of 0. */
void *allocate(size_t count, size_t size);

/* Print with \xNN for each byte that is not UTF-8 or could steer a terminal. The second lets line
 * feeds through. */
void print_name(FILE *stream, const char *name);
void print_lines(FILE *stream, const char *text);

/* Prints text that is safe in an HTML element or in a quoted attribute. */
void print_html(FILE *stream, const char *text);

/* Print one JSON value. Bytes that are not UTF-8 become U+FFFD; a NULL string and a number that is
 * not finite become null. */
void print_json_string(FILE *stream, const char *text);
void print_json_number(FILE *stream, double value);

/* Sizes as "[1, 224, 224, 3]", which is also JSON. Takes up to QX_MAX_RANK + 1 of them. */
typedef struct {
    char text[(QX_MAX_RANK + 1) * 22 + 3];
} shape_string;

/* Shows "?" for the axes whose bit is set in `free_axes`. */
shape_string dims_text(const size_t *dims, size_t rank, uint32_t free_axes);
shape_string shape_text(const qx_shape *shape);

static inline const char *json_bool(bool value)
{
    return value ? "true" : "false";
}

/* The ending of a noun that follows `count`. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

#endif
