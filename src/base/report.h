/* A report for people, handed to the caller a line at a time. */
#ifndef QX_BASE_REPORT_H
#define QX_BASE_REPORT_H

#include "base/error.h"

typedef struct {
    void (*write)(void *user, const char *line); /* may be NULL */
    void *user;
    size_t failures;
    qx_message first_failure;
} qx_reporter;

/* Drivers supply some of the text, so control characters become spaces. */
void qx_report_line(qx_reporter *report, const char *format, ...) QX_PRINTF(2, 3);

/* A line that is marked and counted as a failure. */
void qx_report_failure(qx_reporter *report, const char *format, ...) QX_PRINTF(2, 3);

#endif
