#include "files.h"

#include <strings.h>
#include <sys/stat.h>

string join_path(const char *folder, const char *name)
{
    size_t length = strlen(folder);
    return format("%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
}

string path_beside(const char *file, const char *name)
{
    const char *slash = name[0] == '/' ? NULL : strrchr(file, '/');
    return format("%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, name);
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
