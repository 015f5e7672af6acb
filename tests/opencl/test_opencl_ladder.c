/* The ladder, its verdicts and tuning, on the mock driver whose path is the argument. */
#include "fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static const char *mock_library;
static char cache[] = "/tmp/qexact-ladder-XXXXXX";
static samples set;

static int remove_file(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind;
    return place->level ? remove(path) : 0;
}

static void empty_cache(void)
{
    CHECK_EQ(nftw(cache, remove_file, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static qx_context_options mock_options(const char *words)
{
    setenv("QEXACT_MOCK", words, 1);
    return (qx_context_options){.struct_size = sizeof(qx_context_options),
                                .backend = "opencl",
                                .threads = 3,
                                .cache_dir = cache,
                                .opencl_library = mock_library};
}

typedef struct {
    qx_status status;
    char text[sizeof(qx_message)]; /* the first layer's kernel, or why there is none */
    size_t compiled, steps_down;
} result;

typedef qx_status session_check(qx_session *session);

static qx_status check_network(qx_session *session)
{
    return run_and_check(session, set);
}

static result use(qx_context_options options, graph_filler *fill, session_check *check)
{
    qx_context *context = opencl_context(options);
    qx_model *model = NULL;
    qx_session *session = NULL;
    CHECK_OK(context, make_model(context, fill, &model));
    result r = {.status = qx_session_create(model, NULL, &session)};
    if (r.status == QX_OK)
        r.status = check(session);
    snprintf(r.text, sizeof r.text, "%s",
             r.status == QX_OK ? qx_session_node_kernel(session, 0) : qx_context_error(context));
    r.compiled = qx_opencl_programs_compiled(context);
    r.steps_down = runtime_of(context)->steps_down;
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return r;
}

static result use_network(const char *words)
{
    return use(mock_options(words), fill_network, check_network);
}

static void expect_kernel(result r, const char *kernel)
{
    if (!CHECK(r.status == QX_OK && !strcmp(r.text, kernel)))
        printf("with \"%s\", expected %s: %s\n", getenv("QEXACT_MOCK"), kernel, r.text);
}

static void each_fault_steps_down_to_the_next_rung(void)
{
    static const struct {
        const char *mock, *kernel;
    } devices[] = {
        {.mock = "", .kernel = "conv_tiled"},
        {.mock = "good-dot", .kernel = "conv_tiled_dot"},
        {.mock = "nvidia good-dot", .kernel = "conv_tiled_dot"},
        {.mock = "idle-nvidia good-dot", .kernel = "conv_tiled_dot"},
        {.mock = "nvidia dot", .kernel = "conv_tiled"},
        {.mock = "bad-dot", .kernel = "conv_tiled"},
        {.mock = "local=16", .kernel = "conv_direct"},
        {.mock = "greedy=conv_tiled", .kernel = "conv_direct"},
        {.mock = "slow-local", .kernel = "conv_direct"},
        {.mock = "slow-local greedy=conv_direct", .kernel = "conv_tiled"},
        {.mock = "group=2", .kernel = "conv_direct"},
        {.mock = "kernel-group=2", .kernel = "conv_direct"},
        {.mock = "arguments=256", .kernel = "conv_tiled"},
    };
    for (size_t i = 0; i < COUNT(devices); i++) {
        empty_cache();
        expect_kernel(use_network(devices[i].mock), devices[i].kernel);
    }
}

static void a_verdict_is_kept(void)
{
    empty_cache();
    expect_kernel(use_network("bad-dot"), "conv_tiled");
    result again = use_network("good-dot"); /* which the cache takes for the same driver */
    expect_kernel(again, "conv_tiled");
    CHECK_EQ(again.compiled, 0);

    /* The known answers would need a launch. */
    qx_context *context = opencl_context(mock_options("no-resources"));
    qx_session_destroy(network_session(context, NULL, 1, 0));
    qx_context_destroy(context);
}

static void a_passing_failure_is_not_kept(void)
{
    empty_cache();
    CHECK_EQ(use_network("good-dot no-memory").status, QX_NO_MEMORY);
    result failed = use_network("good-dot no-resources");
    CHECK_EQ(failed.status, QX_DEVICE);
    CHECK_CONTAINS(failed.text, "CL_OUT_OF_RESOURCES");
    expect_kernel(use_network("good-dot"), "conv_tiled_dot");
}

static void append_line(void *user, const char *line)
{
    char *report = user;
    size_t length = strlen(report);
    snprintf(report + length, 16384 - length, "%s\n", line);
}

static void a_device_that_cannot_be_exact_is_refused_until_it_passes_the_check(void)
{
    empty_cache();
    result refused = use_network("corrupt");
    CHECK_EQ(refused.status, QX_UNSUPPORTED);
    CHECK_CONTAINS(refused.text, "cannot be exact");
    CHECK_CONTAINS(refused.text, "case conv_1x1_residual");
    CHECK_CONTAINS(refused.text, "1 of 3080 bytes are wrong; byte 1540");
    CHECK_EQ(use_network("").status, QX_UNSUPPORTED);

    static char report[16384];
    qx_message why = {""};
    qx_context_options options = mock_options("corrupt");
    CHECK_EQ(qx_backend_check(&options, append_line, report, &why), QX_DEVICE);
    CHECK_CONTAINS(report, "  FAIL  softmax gives a wrong answer");
    CHECK_CONTAINS(report, "  FAIL  no kernel computes softmax exactly");
    CHECK_CONTAINS(why.text, "gives a wrong answer");

    report[0] = 0;
    options = mock_options("arguments=256");
    if (!CHECK_EQ(qx_backend_check(&options, append_line, report, &why), QX_OK))
        fputs(report, stdout);
    CHECK_CONTAINS(report, "256 bytes of arguments");
    CHECK_CONTAINS(report, "  ok    routine: 1 run\n");
    expect_kernel(use_network(""), "conv_tiled");
}

enum { FLOATS = 8 };

static qx_status fill_float_multiply(qx_graph *graph)
{
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = {.type = QX_FLOAT32, .shape = SHAPE(FLOATS)}};
    qx_tensor_id x = 0, y = 0;
    QX_TRY(qx_graph_add_tensor(graph, &def, &x));
    QX_TRY(qx_graph_add_tensor(graph, &def, &y));
    QX_TRY(qx_graph_add_input(graph, x));
    QX_TRY(qx_graph_add_node(graph, &(qx_node_def){.struct_size = sizeof(qx_node_def),
                                                   .op = "MUL",
                                                   .inputs = (qx_tensor_id[]){x, x},
                                                   .input_count = 2,
                                                   .outputs = &y,
                                                   .output_count = 1}));
    return qx_graph_add_output(graph, y);
}

static qx_status check_denormal_squares(qx_session *session)
{
    const float x[FLOATS] = {0x1p-70F, 0x1.8p-64F, 0x1.234568p-67F, 0x1p-75F, -0x1.1p-74F, 3, 0};
    float y[FLOATS];
    QX_TRY(qx_session_run(session, (const void *[]){x}, (void *[]){y}));
    for (size_t i = 0; i < FLOATS; i++)
        CHECK(y[i] == x[i] * x[i]);
    return QX_OK;
}

static void a_device_without_denormals_gives_the_same_floats(void)
{
    empty_cache();
    result honest = use(mock_options("no-denormals"), fill_float_multiply, check_denormal_squares);
    expect_kernel(honest, "routine");
    CHECK_EQ(honest.steps_down, 0);
    empty_cache();
    expect_kernel(use(mock_options("hidden-flush"), fill_float_multiply, check_denormal_squares),
                  "routine_integer_floats");
}

static void tuning_keeps_the_fastest_choice_that_is_exact(void)
{
    empty_cache();
    expect_kernel(use_network("fast=conv_direct"), "conv_tiled");
    qx_context_options options = mock_options("bad-dot fast=conv_direct");
    options.flags = QX_CONTEXT_TUNE;
    expect_kernel(use(options, fill_network, check_network), "conv_direct");
    result later = use_network("bad-dot");
    expect_kernel(later, "conv_direct");
    CHECK_EQ(later.compiled, 0);
}

static void a_library_that_is_named_wrongly_is_not_replaced(void)
{
    qx_context_options options = mock_options("");
    qx_context *context = NULL;
    qx_message why = {""};
    options.opencl_library = "libm.so.6";
    CHECK_EQ(qx_context_create(&options, &context, &why), QX_UNSUPPORTED);
    CHECK_CONTAINS(why.text, "libm.so.6 lacks clGetPlatformIDs");

    setenv("QEXACT_OPENCL_LIBRARY", "/no/such/library.so", 1);
    options.opencl_library = NULL;
    CHECK_EQ(qx_context_create(&options, &context, &why), QX_UNSUPPORTED);
    CHECK_CONTAINS(why.text, "/no/such/library.so");
    qx_context_destroy(opencl_context(mock_options(""))); /* the option comes first */
    unsetenv("QEXACT_OPENCL_LIBRARY");
}

int main(int argc, char **argv)
{
    qx_context_destroy(opencl_context((qx_context_options){0}));
    if (argc != 2 || !mkdtemp(cache))
        return 2;
    mock_library = argv[1];
    set = samples_make(1);
    RUN(each_fault_steps_down_to_the_next_rung);
    RUN(a_verdict_is_kept);
    RUN(a_passing_failure_is_not_kept);
    RUN(a_device_that_cannot_be_exact_is_refused_until_it_passes_the_check);
    RUN(a_device_without_denormals_gives_the_same_floats);
    RUN(tuning_keeps_the_fastest_choice_that_is_exact);
    RUN(a_library_that_is_named_wrongly_is_not_replaced);
    samples_free(set);
    empty_cache();
    remove(cache);
    return check_finish();
}
