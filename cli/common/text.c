#include "text.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

/* Decodes one character and gives its length, or 0 if `text` does not start with valid UTF-8. */
static size_t decode_utf8(const char *text, uint32_t *character)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000}; /* for each length */
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    uint32_t value = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fu);
    }
    *character = value;
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < lowest[length] || value > 0x10ffff || surrogate ? 0 : length;
}

/* Control codes, and the characters that break a line or reverse its direction. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

static void print_safely(FILE *stream, const char *text, bool keep_lines)
{
    while (*text) {
        uint32_t c;
        size_t length = decode_utf8(text, &c);
        if (length && (!is_control(c) || (keep_lines && c == '\n'))) {
            fwrite(text, 1, length, stream);
            text += length;
        } else {
            fprintf(stream, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void print_name(FILE *stream, const char *name)
{
    print_safely(stream, name ? name : "", false);
}

void print_lines(FILE *stream, const char *text)
{
    print_safely(stream, text, true);
}

void print_html(FILE *stream, const char *text)
{
    for (text = text ? text : ""; *text;) {
        uint32_t c;
        size_t length = decode_utf8(text, &c);
        if (!length || is_control(c))
            fputs("&#xfffd;", stream);
        else if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", *text);
        else
            fwrite(text, 1, length, stream);
        text += length ? length : 1;
    }
}

static _Thread_local complaint *diverted;

void divert_complaints(complaint *to)
{
    diverted = to;
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);

    if (diverted) {
        snprintf(diverted->text, sizeof diverted->text, "%s", text ? text : "out of memory");
    } else {
        fputs("qexact: ", stderr);
        print_lines(stderr, text ? text : "out of memory");
        fputc('\n', stderr);
    }
    free(text);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        complain("out of memory");
    return memory;
}

void print_json_string(FILE *stream, const char *text)
{
    if (!text) {
        fputs("null", stream);
        return;
    }
    putc('"', stream);
    while (*text) {
        uint32_t c;
        size_t length = decode_utf8(text, &c);
        if (!length)
            fputs("\\ufffd", stream);
        else if (is_control(c))
            fprintf(stream, "\\u%04x", (unsigned)c);
        else if (c == '"' || c == '\\')
            fprintf(stream, "\\%c", (int)c);
        else
            fwrite(text, 1, length, stream);
        text += length ? length : 1;
    }
    putc('"', stream);
}

void print_json_number(FILE *stream, double value)
{
    /* Nine digits give back any float32 exactly. */
    if (isfinite(value))
        fprintf(stream, "%.9g", value);
    else
        fputs("null", stream);
}

shape_string dims_text(const size_t *dims, size_t rank, uint32_t free_axes)
{
    shape_string result = {"["};
    size_t used = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        char *end = result.text + used;
        size_t room = sizeof result.text - used;
        const char *comma = axis ? ", " : "";
        used += (size_t)(free_axes >> axis & 1 ? snprintf(end, room, "%s?", comma)
                                               : snprintf(end, room, "%s%zu", comma, dims[axis]));
    }
    result.text[used] = ']';
    return result;
}

shape_string shape_text(const qx_shape *shape)
{
    return dims_text(shape->dims, shape->rank, 0);
}
