/* Text files, as editors and spreadsheets save them: UTF-8 with or without a byte-order mark, or
 * UTF-16 with one; and lines that end in LF, CRLF or CR. */
#ifndef QX_CLI_LINES_H
#define QX_CLI_LINES_H

#include "common/text.h"

#define MAX_LINE_BYTES 16384

/* Starts zeroed, but for the first three. */
typedef struct {
    FILE *stream;
    const char *name; /* for messages */
    bool quoting;     /* a line break inside a quoted CSV field does not end the line */

    bool failed;
    size_t number;                 /* of the line in `text`, from 1 */
    char text[MAX_LINE_BYTES + 8]; /* with room for the character that passes the limit */

    size_t breaks; /* line ends so far */
    enum { TEXT_UNREAD, TEXT_UTF8, TEXT_UTF16_LITTLE, TEXT_UTF16_BIG } encoding;
    bool after_return;
} line_reader;

/* Reads the next line that holds more than spaces and separators, in UTF-8 and without spaces
 * around it. Gives NULL at the end of the file, or with `failed` set. */
char *lines_next(line_reader *self);

/* Takes away spaces, no-break ones too, at both ends. */
char *trim(char *text);

/* Whether text is a whole number below a billion, also as 3.0 or 3e+00. Not as 3.000, which in
 * some countries is three thousand. */
bool parse_whole_number(const char *text, size_t *number);

#endif
