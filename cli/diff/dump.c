#include "dump.h"

#include "common/path.h"
#include "formats/npy.h"

#include <stdlib.h>
#include <unistd.h>

bool dump_find(const char *folder, qx_tensor_id id, char **path)
{
    char *npy = dump_path(folder, id, "npy"), *bin = dump_path(folder, id, "bin");
    bool ok = npy && bin, has_npy = ok && access(npy, F_OK) == 0,
         has_bin = ok && access(bin, F_OK) == 0;
    if (has_npy && has_bin)
        ok = FAIL("%s: %s is the same tensor; keep one of the two", npy, bin);
    *path = !ok ? NULL : has_npy ? npy : has_bin ? bin : NULL;
    if (*path != npy)
        free(npy);
    if (*path != bin)
        free(bin);
    return ok;
}

static array without_ones(array form)
{
    for (size_t axis = form.rank; axis-- > 0;)
        if (form.dims[axis] == 1)
            array_remove_axis(&form, axis);
    return form;
}

/* Tools add and drop axes of size 1, or flatten. Other shapes mean another order of elements. */
static bool is_like(const array *found, const array *wanted)
{
    array a = without_ones(*found), b = without_ones(*wanted);
    return a.type == b.type && a.bytes == b.bytes &&
           (a.rank <= 1 ||
            (a.rank == b.rank && memcmp(a.dims, b.dims, a.rank * sizeof *a.dims) == 0));
}

static bool read_layer(const char *path, const array *form, array *values)
{
    FILE *stream = open_file(path);
    if (!stream)
        return false;
    bool raw = has_extension(path, "bin");
    bool ok = raw ? array_fill(values, stream, path, PTRDIFF_MAX) : npy_read(stream, path, values);
    fclose(stream);
    if (ok && raw && values->bytes != form->bytes)
        return FAIL("%s: expected %zu bytes for %s %s, got %zu", path, form->bytes,
                    qx_type_name(form->type), array_shape_text(form).text, values->bytes);
    if (ok && !raw && !is_like(values, form))
        return FAIL("%s: expected %s %s, got %s %s", path, qx_type_name(form->type),
                    array_shape_text(form).text, qx_type_name(values->type),
                    array_shape_text(values).text);
    return ok;
}

bool dump_read(const char *folder, const runner *run, const layers *all, array *values)
{
    bool any = false;
    for (size_t i = 0; i < all->count; i++) {
        const layer *which = &all->list[i];
        char *path = NULL;
        if (which->tensor && !dump_find(folder, which->id, &path))
            return false;
        if (!path)
            continue;
        array form = runner_form(run, which->tensor);
        bool ok = read_layer(path, &form, &values[i]);
        free(path);
        if (!ok)
            return false;
        any |= which->node != LAYER_INPUT;
    }
    return any || FAIL("%s: no layer of this model is there, as tensor_N.npy or tensor_N.bin; "
                       "'qexact run --dump' shows the names",
                       folder);
}
