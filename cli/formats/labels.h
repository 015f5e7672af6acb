/* The names of a model's classes. docs/inputs.md lists the forms of file. Where a file can be read
 * in two ways that name the classes differently, it is refused. */
#ifndef QX_CLI_LABELS_H
#define QX_CLI_LABELS_H

#include "common/errors.h"

typedef struct {
    char *name;
    size_t index; /* of the class; until that is known, the number that the file gives */
    size_t line;
} class_name;

/* Starts zeroed but for the first three, which is a list without names. */
typedef struct {
    size_t classes;
    size_t offset;     /* label n is class n + offset; less than `classes` */
    bool offset_given; /* the user has chosen it, even if it is 0 */

    class_name *list; /* sorted by name */
    size_t count;
    const char **names; /* for each class; NULL where it has none */
} labels;

bool labels_read(labels *self, FILE *stream, const char *name);

/* NULL if the class has no name. */
const char *labels_name(const labels *self, size_t index);

/* Gives how many classes a name fits best, and one of them. It fits best as it is; then in another
 * case or with _ for a space; then as the start of "tench, Tinca tinca" or "n01440764 tench". */
size_t labels_find(const labels *self, const char *name, size_t *index);

void labels_free(labels *self);

#endif
