/* Loads the bundled digit classifier, and reads a handwritten 3 with it. */
#include <qexact/qexact.h>

#include <stdio.h>

#ifndef MODEL_PATH
#define MODEL_PATH "examples/digits/model.tflite"
#endif

enum { DIGITS = 10 };

/* digits/case0/input_0.npy: -128 is paper and 127 is full ink. digits/README.md credits it. */
static const int8_t image[8][8] = {
    {-128, -112, 63, 111, -48, -128, -128, -128}, {-128, -64, 111, -1, 111, -80, -128, -128},
    {-128, -128, -80, -112, 95, -64, -128, -128}, {-128, -128, -64, 95, 127, -112, -128, -128},
    {-128, -128, -112, 31, 95, 111, -64, -128},   {-128, -128, -128, -128, -128, 63, -1, -128},
    {-128, -64, -1, -64, 31, 127, -64, -128},     {-128, -96, 63, 127, 79, -32, -128, -128},
};

int main(void)
{
    qx_context *context;
    qx_message why;
    if (qx_context_create(NULL, &context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return 1;
    }

    /* The model's input is int8 [1, 8, 8, 1], and its output int8 [1, 10]. */
    int8_t scores[DIGITS];
    qx_model *model;
    qx_session *session = NULL;
    qx_status status = qx_model_load_file(context, MODEL_PATH, &model);
    if (status == QX_OK)
        status = qx_session_create(model, NULL, &session);
    if (status == QX_OK)
        status = qx_session_run(session, (const void *[]){image}, (void *[]){scores});

    if (status == QX_OK) {
        int best = 0;
        for (int i = 1; i < DIGITS; i++)
            if (scores[i] > scores[best])
                best = i;
        const qx_tensor *output = qx_session_output(session, 0);
        float probability = output->scale * (scores[best] - output->zero_point);
        printf("digit %d, with probability %.3f\n", best, probability);
    } else {
        fprintf(stderr, "%s\n", qx_context_error(context));
    }
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return status != QX_OK;
}
