/* Writing a set of files so that a failure leaves none half written and spoils no earlier one: each
 * is written under a temporary name, and all are renamed once all are complete. */
#ifndef QX_CLI_STAGING_H
#define QX_CLI_STAGING_H

#include <stdbool.h>
#include <stdio.h>

/* Starts zeroed. */
typedef struct {
    struct staged_file *files; /* the newest first */
    size_t count;
} staging;

/* Creates a folder and any parents that it lacks. */
bool make_folder(const char *path);

/* Opens the file that is to become `path`, or gives NULL. A device, a pipe or a symbolic link is
 * written in place, since renaming would replace it. */
FILE *staging_open(staging *stage, const char *path);

/* Closes the stream that was opened last. Fails if any write to it did. */
bool staging_close(staging *stage, FILE *stream);

/* Gives the files their names. */
bool staging_commit(staging *stage);

/* Removes the files that were not committed, and frees the rest. */
void staging_free(staging *stage);

#endif
