#include "path.h"

#include <strings.h>
#include <sys/stat.h>

char *join_path(const char *folder, const char *name)
{
    size_t length = strlen(folder);
    const char *slash = length && folder[length - 1] != '/' ? "/" : "";
    char *path;
    if (asprintf(&path, "%s%s%s", folder, slash, name) >= 0)
        return path;
    complain("out of memory");
    return NULL;
}

int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot + 1, extension) == 0;
}

bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

FILE *open_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        complain("%s: cannot open the file: %s", path, strerror(errno));
    return stream;
}
