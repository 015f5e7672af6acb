#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>

enum { LINE_BYTES = 2 * sizeof(qx_message) }; /* a message, and what is said about it */

void qx_report_line(qx_reporter *report, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
    if (report->write)
        report->write(report->user, line);
}

void qx_report_failure(qx_reporter *report, const char *format, ...)
{
    char text[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (report->failures++ == 0)
        qx_message_set(&report->first_failure, "%s", text);
    qx_report_line(report, "  FAIL  %s", text);
}
