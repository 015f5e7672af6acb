/* Names of files and folders. */
#ifndef QX_CLI_PATH_H
#define QX_CLI_PATH_H

#include "text.h"

/* Gives "folder/name", which the caller frees, or NULL after a failure. */
char *join_path(const char *folder, const char *name);

/* The length of a path up to and with its last slash. */
int folder_length(const char *path);

/* Whether a path ends in a dot and `extension`, in either case. */
bool has_extension(const char *path, const char *extension);

bool is_folder(const char *path);

/* Opens a file to read; NULL after a failure. */
FILE *open_file(const char *path);

#endif
