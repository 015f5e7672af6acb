/* Names of files and folders. */
#ifndef QX_CLI_PATH_H
#define QX_CLI_PATH_H

#include "errors.h"

/* "folder/name" */
string join_path(const char *folder, const char *name);

/* What `name` means from the folder that holds `file`. An absolute name stays as it is. */
string path_beside(const char *file, const char *name);

/* Whether a path ends in a dot and `extension`, in either case. */
bool has_extension(const char *path, const char *extension);

bool is_folder(const char *path);

/* Opens a file to read; NULL after a complaint. */
FILE *open_file(const char *path);

#endif
