/* Runs the bundled model from memory, with only the public headers and the C library.
 * Usage: a.out MODEL INPUT.npy EXPECTED.npy */
#include <qexact/qexact.h>

#include <stdio.h>
#include <string.h>

enum { PIXELS = 64, SCORES = 10 };

typedef struct {
    unsigned char data[1 << 19];
    size_t bytes;
} contents;

static size_t read_all(const char *path, contents *into)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    into->bytes = fread(into->data, 1, sizeof into->data, file);
    fclose(file);
    return into->bytes;
}

int main(int argc, char **argv)
{
    static contents file, image, expected;
    if (argc != 4 || !read_all(argv[1], &file) || read_all(argv[2], &image) < PIXELS ||
        read_all(argv[3], &expected) < SCORES) {
        fputs("expected a model, its input and its output\n", stderr);
        return 2;
    }

    /* A .npy file ends with its values. */
    unsigned char scores[SCORES] = {0};
    const void *inputs[] = {image.data + image.bytes - PIXELS};
    void *outputs[] = {scores};
    qx_context *context = NULL;
    qx_model *model = NULL;
    qx_session *session = NULL;
    const char *problem = NULL;
    if (qx_context_create(NULL, &context, NULL) ||
        qx_model_load_memory(context, file.data, file.bytes, &model) ||
        qx_session_create(model, NULL, &session) || qx_session_run(session, inputs, outputs))
        problem = qx_context_error(context);
    else if (memcmp(scores, expected.data + expected.bytes - SCORES, SCORES) != 0)
        problem = "the output is not the reference's";
    puts(problem ? problem : "the output is the reference's");
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return problem != NULL;
}
