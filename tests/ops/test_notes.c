/* Which models get which notes, and that docs/rules.md lists the Rules that the library has.
 *
 *   test_notes ROOT PACK...  */
#include "notes/notes.h"
#include "ops/state/lstm_node.h"
#include "support/builder.h"
#include "support/node.h"
#include "support/pack.h"

#include <stdio.h>
#include <stdlib.h>

#define TENSOR(type_, ...) ((qx_tensor){.type = (type_), .shape = SHAPE(__VA_ARGS__), .scale = 1})
#define SCALED(type_, scale_, ...)                                                                 \
    ((qx_tensor){.type = (type_), .shape = SHAPE(__VA_ARGS__), .scale = (scale_)})
#define INTEGERS(...) ((const int32_t[]){__VA_ARGS__})

static const char *root;
static char **packs;

typedef struct {
    char text[1024];
} name_list;

/* The names of a session's notes, each followed by a space. */
static name_list notes_of(const qx_session *session, size_t node_count)
{
    name_list names = {""};
    for (size_t node = 0; node < node_count; node++) {
        const qx_note *note = NULL;
        for (size_t i = 0; (note = qx_session_note(session, node, i)); i++) {
            size_t length = strlen(names.text);
            snprintf(names.text + length, sizeof names.text - length, "%s ", note->rule);
        }
    }
    return names;
}

static void check_names(name_list got, const char *want, const char *what)
{
    if (!CHECK(strcmp(got.text, want) == 0))
        printf("  %s has \"%s\", expected \"%s\"\n", what, got.text, want);
}

static name_list notes_of_model(qx_context *context, qx_model *model, qx_reference reference)
{
    qx_session *session =
        make_session(context, model, (qx_session_options){.reference = reference});
    name_list names = notes_of(session, qx_graph_node_count(qx_model_graph(model)));
    qx_session_destroy(session);
    return names;
}

static void files_get_the_notes_of_their_reference(void)
{
    static const struct {
        const char *path, *notes[REFERENCE_COUNT];
    } cases[] = {
        {"examples/digits/model.tflite", {"", "", ""}},
        {"tests/data/faults/sum_int8.tflite", {"int8_sum ", "", ""}},
        {"tests/data/faults/hybrid_row_sum.tflite",
         {"hybrid_row_sum ", "hybrid_row_sum ", "not_in_tflm "}},
        {"tests/data/faults/huge_multiplier.tflite",
         {"huge_multiplier ", "huge_multiplier ", "not_in_tflm huge_multiplier "}},
        {"tests/data/faults/offset_overflow.tflite",
         {"offset_overflow ", "offset_overflow ", "offset_overflow "}},
    };
    qx_context *context = make_context(1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s", root, cases[i].path);
        qx_model *model = NULL;
        CHECK_OK(context, qx_model_load_file(context, path, &model));
        for (size_t r = 0; r < REFERENCE_COUNT; r++)
            check_names(notes_of_model(context, model, (qx_reference)r), cases[i].notes[r], path);
        qx_model_destroy(model);
    }
    qx_context_destroy(context);
    CHECK(qx_session_note(NULL, 0, 0) == NULL);
}

typedef struct {
    const char *notes;
    one_node node;
} noted_case;

static void check_cases(const noted_case *cases, size_t count)
{
    qx_context *context = make_context(1);
    for (size_t i = 0; i < count; i++) {
        qx_session *session = NULL;
        CHECK_OK(context, open_node(context, &cases[i].node, &session));
        check_names(notes_of(session, 2), cases[i].notes, cases[i].node.op);
        qx_session_destroy(session);
    }
    qx_context_destroy(context);
}

/* Where a Rule has a threshold, these cases lie on both sides of it. */
static void layers_with_weights(void)
{
    enum { LONG_ROW = 2080 };
    static int8_t one_lane[LONG_ROW], two_lanes[LONG_ROW], least[64], ones[64];
    for (size_t k = 0; k < LONG_ROW; k += 16)
        one_lane[k] = one_lane[k + 1] = two_lanes[k] = two_lanes[k + 2] = 127;
    memset(ones, 1, sizeof ones);
    least[9] = -128;
    const qx_tensor floats = TENSOR(QX_FLOAT32, 1, 64), row = TENSOR(QX_INT8, 1, 64),
                    long_floats = TENSOR(QX_FLOAT32, 1, LONG_ROW),
                    long_row = TENSOR(QX_INT8, 1, LONG_ROW), halves = TENSOR(QX_INT16, 1, 64),
                    bias = TENSOR(QX_INT32, 1), pixel = TENSOR(QX_INT16, 1, 1, 1, 2),
                    coarse = SCALED(QX_INT16, 1e4F, 1);
    const qx_option *asymmetric = OPTIONS({"asymmetric_inputs", 1});
    const noted_case cases[] = {
        /* clang-format off */
        {"hybrid_row_sum ", {"FULLY_CONNECTED", {long_floats, long_row}, floats, {NULL, one_lane}, 2, .options = asymmetric}},
        {"", {"FULLY_CONNECTED", {long_floats, long_row}, floats, {NULL, two_lanes}, 2, .options = asymmetric}},
        {"", {"FULLY_CONNECTED", {long_floats, long_row}, floats, {NULL, one_lane}, .constants = 2}},
        {"hybrid_minus_128 ", {"FULLY_CONNECTED", {floats, row}, floats, {NULL, least}, .constants = 2}},
        {"", {"FULLY_CONNECTED", {floats, row}, floats, {NULL, ones}, .constants = 2}},
        {"hybrid_groups ", {"CONV_2D",
            {TENSOR(QX_FLOAT32, 1, 1, 1, 4), TENSOR(QX_INT8, 2, 1, 1, 2)}, .out = floats}},
        {"hybrid_batch_scales ", {"BATCH_MATMUL",
            {TENSOR(QX_FLOAT32, 2, 2, 1, 2), TENSOR(QX_INT8, 2, 1)}, .out = floats}},
        {"hybrid_batch_offset ", {"BATCH_MATMUL",
            {TENSOR(QX_FLOAT32, 1, 2), TENSOR(QX_INT8, 2, 1, 1, 2, 1)}, floats, .options = asymmetric}},
        {"adj_x_broadcast ", {"BATCH_MATMUL", {TENSOR(QX_INT8, 2, 3, 3), TENSOR(QX_INT8, 1, 3, 3)},
            row, .options = OPTIONS({"adj_x", 1})}},
        {"int32_bias ", {"FULLY_CONNECTED", {halves, row, bias}, .out = coarse}},
        {"", {"FULLY_CONNECTED", {halves, row, bias}, coarse, .options = OPTIONS({"accumulator_bits", 32})}},
        {"transpose_conv_int32_bias ", {"TRANSPOSE_CONV",
            {TENSOR(QX_INT32, 4), TENSOR(QX_INT8, 1, 1, 1, 2), pixel, bias}, coarse,
            {INTEGERS(1, 1, 1, 1)}, 1, .reference = QX_REFERENCE_TFLM}},
        {"int4_depthwise ", {"DEPTHWISE_CONV_2D", {pixel, TENSOR(QX_INT4, 1, 1, 1, 2)}, .out = coarse}},
        {"not_in_tflite ", {"FULLY_CONNECTED", {halves, halves}, .out = coarse}},
        {"", {"FULLY_CONNECTED", {halves, halves}, coarse, .reference = QX_REFERENCE_LITERT}},
        /* 64 weights of 1 add at most 64 * 127 = 8128. */
        {"accumulator_overflow ", {"FULLY_CONNECTED", {row, row, bias}, int8_result(1e8F, 0),
            {NULL, ones, INTEGERS(INT32_MAX - 8127)}, .constants = 6}},
        {"", {"FULLY_CONNECTED", {row, row, bias}, int8_result(1e8F, 0),
            {NULL, ones, INTEGERS(INT32_MAX - 8128)}, .constants = 6}},
        {"offset_overflow ", {"FULLY_CONNECTED", {row, row}, int8_result(1e-6F, 0), {NULL, ones}, 2,
            .reference = QX_REFERENCE_LITERT}},
        {"huge_multiplier ", {"FULLY_CONNECTED", {halves, row}, .out = SCALED(QX_INT16, 0x1p-14F, 1)}},
        /* clang-format on */
    };
    check_cases(cases, COUNT(cases));
}

static void layers_without_weights(void)
{
    const qx_tensor bytes = TENSOR(QX_INT8, 4), halves = TENSOR(QX_INT16, 4),
                    flags = {.type = QX_BOOL}, fine = SCALED(QX_INT8, 0.5F, 4),
                    index = TENSOR(QX_INT32, 1), shares = int8_result(0x1p-8F, -128),
                    scalar = {.type = QX_INT32}, pair = TENSOR(QX_INT32, 2),
                    strip = TENSOR(QX_INT8, 1, 1, 2, 1);
    qx_tensor offset = halves, channels = bytes;
    offset.zero_point = 3;
    channels.channel_scales = (const float[]){1, 2, 3, 4};
    const noted_case cases[] = {
        /* clang-format off */
        {"multiplier_overflow ", {"MUL", {halves, halves}, .out = SCALED(QX_INT16, 0.5F, 1)}},
        {"", {"MUL", {halves, halves}, .out = SCALED(QX_INT16, 2, 1)}},
        {"accumulator_overflow ", {"SUM", {halves, index}, halves, {NULL, INTEGERS(0)}, .constants = 2}},
        {"", {"MEAN", {halves, index}, halves, {NULL, INTEGERS(0)}, .constants = 2}},
        {"add_output_ratio ", {"ADD", {bytes, bytes}, .out = int8_result(1e-6F, 0)}},
        {"", {"ADD", {bytes, bytes}, .out = int8_result(1e-5F, 0)}},
        {"add_pot_broadcast ", {"ADD", {halves, TENSOR(QX_INT16, 1)}, halves,
            .options = OPTIONS({"pot_scale_int16", 1})}},
        {"int16_zero_point ", {"SUB", {halves, offset}, .out = halves}},
        {"tflm_int16_mul ", {"MUL", {halves, halves}, bytes, .reference = QX_REFERENCE_TFLM}},
        {"div_shift ", {"DIV", {bytes, bytes}, bytes, .reference = QX_REFERENCE_LITERT}},
        {"comparison_scale ", {"LESS", {fine, bytes}, .out = flags}},
        {"", {"LESS", {fine, fine}, .out = flags}},
        {"", {"LESS", {halves, halves}, .out = flags}},
        {"tflm_int16_greater ", {"GREATER", {halves, halves}, flags, .reference = QX_REFERENCE_TFLM}},
        {"hard_swish_ratio ", {"HARD_SWISH", {bytes}, .out = int8_result(0.005F, 0)}},
        {"tflm_dequantize_channels ", {"DEQUANTIZE", {channels}, {.type = QX_FLOAT32},
            .reference = QX_REFERENCE_TFLM}},
        {"softmax_sum ", {"SOFTMAX", {SCALED(QX_INT8, 0.001F, 1, 1000)}, .out = shares}},
        {"", {"SOFTMAX", {SCALED(QX_INT8, 0.06F, 1, 1000)}, .out = shares}},
        {"log_softmax_sum ", {"LOG_SOFTMAX", {TENSOR(QX_INT8, 4096)}, .out = int8_result(0x1p-4F, 127)}},
        {"resize_past_end ", {"RESIZE_BILINEAR", {strip, pair}, bytes, {NULL, INTEGERS(1, 800)}, .constants = 2}},
        {"", {"RESIZE_BILINEAR", {strip, pair}, bytes, {NULL, INTEGERS(1, 512)}, .constants = 2}},
        {"int4_odd_rows ", {"EMBEDDING_LOOKUP", {index, TENSOR(QX_INT4, 2, 3)}, {.type = QX_FLOAT32},
            .reference = QX_REFERENCE_LITERT}},
        {"tflm_space_to_batch ", {"SPACE_TO_BATCH_ND", {strip, pair, TENSOR(QX_INT32, 2, 2)}, bytes,
            {NULL, INTEGERS(1, 2), INTEGERS(0, 0, 1, 1)}, 6, .reference = QX_REFERENCE_TFLM}},
        {"concatenate_scalars ", {"CONCATENATION", {scalar, scalar}, .out = scalar}},
        {"tflm_concatenate_scalars ", {"CONCATENATION", {scalar, scalar}, scalar,
            .reference = QX_REFERENCE_TFLM}},
        {"slice_offset ", {"STRIDED_SLICE", {bytes, index, index, index}, bytes,
            {NULL, INTEGERS(-3), INTEGERS(1), INTEGERS(1)}, 14, .options = OPTIONS({"offset", 1})}},
        {"not_in_litert ", {"ADD_N", {bytes, bytes}, bytes, .reference = QX_REFERENCE_LITERT}},
        /* clang-format on */
    };
    check_cases(cases, COUNT(cases));
}

static void check_graph(builder b, const char *want, qx_reference reference)
{
    size_t nodes = qx_graph_node_count(b.graph);
    qx_session *session = NULL;
    CHECK_OK(b.context, try_session(b, reference, &session));
    check_names(notes_of(session, nodes), want, "the graph");
    qx_session_destroy(session);
}

/* A node with several outputs, or with none. */
static void add_node(builder b, qx_node_def def)
{
    def.struct_size = sizeof def;
    CHECK_OK(b.context, qx_graph_add_node(b.graph, &def));
    for (size_t i = 0; i < def.output_count && !def.variable; i++)
        build_output(b, def.outputs[i]);
}

static void check_lstm(qx_context *context, const char *want, double activation, qx_type type,
                       qx_shape recurrent, size_t outputs)
{
    enum { CELLS = 2 };
    static const float zeros[16];
    builder b = build_graph(context);
    qx_tensor_id ids[QX_LSTM_NORMS];
    for (size_t i = 0; i < COUNT(ids); i++)
        ids[i] = QX_NO_TENSOR;
    ids[0] = build_input(b, TENSOR(QX_FLOAT32, 1, 1));
    for (size_t g = 0; g < QX_LSTM_GATES; g++) {
        ids[QX_LSTM_INPUT_WEIGHTS + g] = build_tensor(b, TENSOR(type, CELLS, 1), zeros);
        ids[QX_LSTM_RECURRENT_WEIGHTS + g] =
            build_tensor(b, (qx_tensor){type, recurrent, .scale = 1}, zeros);
        ids[QX_LSTM_BIASES + g] = build_tensor(b, TENSOR(QX_FLOAT32, CELLS), zeros);
    }
    if (outputs != CELLS)
        ids[QX_LSTM_PROJECTION] = build_tensor(b, TENSOR(type, outputs, CELLS), zeros);
    ids[QX_LSTM_OUTPUT_STATE] = build_variable(b, TENSOR(QX_FLOAT32, 1, outputs));
    ids[QX_LSTM_CELL_STATE] = build_variable(b, TENSOR(QX_FLOAT32, 1, CELLS));
    build_output(b, build_node(b, "LSTM", ids, COUNT(ids), TENSOR(QX_FLOAT32, 1),
                               OPTIONS({"activation", activation})));
    check_graph(b, want, QX_REFERENCE_TFLITE);
}

static void lstms(void)
{
    enum { TANH = 4 };
    qx_context *context = make_context(1);
    check_lstm(context, "", TANH, QX_INT8, SHAPE(2, 2), 2);
    check_lstm(context, "", TANH, QX_FLOAT32, SHAPE(2), 2);
    check_lstm(context, "lstm_identity ", QX_ACTIVATION_NONE, QX_FLOAT32, SHAPE(2, 2), 2);
    check_lstm(context, "lstm_diagonal_hybrid ", TANH, QX_INT8, SHAPE(2), 2);
    check_lstm(context, "lstm_wide_projection ", TANH, QX_FLOAT32, SHAPE(2, 3), 3);
    qx_context_destroy(context);
}

static void variables(void)
{
    qx_context *context = make_context(1);
    for (int assigned = 0; assigned < 2; assigned++) {
        builder b = build_graph(context);
        qx_tensor_id x = build_input(b, TENSOR(QX_INT8, 2));
        qx_tensor_id handle = build_tensor(b, (qx_tensor){.type = QX_OPAQUE}, NULL);
        add_node(b,
                 (qx_node_def){
                     .op = "VAR_HANDLE", .outputs = &handle, .output_count = 1, .variable = "v"});
        if (assigned)
            add_node(b, (qx_node_def){.op = "ASSIGN_VARIABLE",
                                      .inputs = (qx_tensor_id[]){handle, x},
                                      .input_count = 2});
        build_output(b, build_node(b, "READ_VARIABLE", &handle, 1, TENSOR(QX_INT8, 2), NULL));
        check_graph(b, assigned ? "" : "variable_without_value ", QX_REFERENCE_TFLITE);
    }
    qx_context_destroy(context);
}

static void layers_with_several_outputs(void)
{
    qx_context *context = make_context(1);
    builder b = build_graph(context);
    qx_tensor_id in[] = {build_input(b, TENSOR(QX_INT8, 4)),
                         build_tensor(b, TENSOR(QX_INT32, 1), INTEGERS(0)), 0};
    qx_tensor_id out[4] = {build_tensor(b, TENSOR(QX_INT8, 1), NULL),
                           build_tensor(b, TENSOR(QX_INT32, 1), NULL)};
    add_node(
        b, (qx_node_def){
               .op = "TOPK_V2", .inputs = in, .input_count = 2, .outputs = out, .output_count = 2});
    check_graph(b, "top_k_zero ", QX_REFERENCE_TFLITE);

    b = build_graph(context);
    in[0] = build_input(b, TENSOR(QX_FLOAT32, 1, 3, 4));
    in[1] = build_input(b, TENSOR(QX_FLOAT32, 1, 3, 2));
    in[2] = build_input(b, TENSOR(QX_FLOAT32, 3, 4));
    for (size_t i = 0; i < COUNT(out); i++)
        out[i] = build_tensor(b, TENSOR(QX_FLOAT32, 1), NULL);
    const qx_option options[] = {{"y_scale", 1},           {"x_scale", 1},
                                 {"h_scale", 1},           {"w_scale", 1},
                                 {"num_classes", 2},       {"max_detections", 1},
                                 {"nms_iou_threshold", 1}, {"max_classes_per_detection", 2}};
    add_node(b, (qx_node_def){.op = "TFLite_Detection_PostProcess",
                              .inputs = in,
                              .input_count = 3,
                              .outputs = out,
                              .output_count = 4,
                              .options = options,
                              .option_count = COUNT(options)});
    check_graph(b, "tflm_detection_classes ", QX_REFERENCE_TFLM);
    qx_context_destroy(context);
}

/* The stored cases have no answer from a reference that cannot run them, or that a Rule always
 * departs from. So a note that says either, beside an answer, is false. */
static void stored_answers_contradict_no_note(void)
{
    static const char *const always[] = {"not_in_tflite ", "not_in_litert ",        "not_in_tflm ",
                                         "int8_sum ",      "int32_bias ",           "top_k_zero ",
                                         "tflm_",          "adj_x_broadcast ",      "hybrid_",
                                         "lstm_identity ", "lstm_diagonal_hybrid ", "int4_"};
    qx_context *context = make_context(1);
    size_t answers = 0;
    for (char **path = packs; *path; path++) {
        stored_case stored;
        for (pack_reader reader = pack_open(*path); pack_next(&reader, &stored);) {
            qx_model *model = NULL;
            CHECK_OK(context,
                     qx_model_load_memory(context, stored.model.data, stored.model.bytes, &model));
            qx_shape shapes[CASE_MAX_TENSORS];
            size_t references = 0;
            const void *values[CASE_MAX_TENSORS];
            describe_inputs(&stored, shapes, values);
            for (size_t i = 0; i < stored.answer_count; i++)
                references |= stored.answers[i].references;
            for (size_t r = 0; r < REFERENCE_COUNT; r++) {
                if (!(references >> r & 1))
                    continue;
                qx_session *session =
                    make_session(context, model,
                                 (qx_session_options){.input_shapes = shapes,
                                                      .input_values = values,
                                                      .reference = (qx_reference)r});
                name_list names = notes_of(session, qx_graph_node_count(qx_model_graph(model)));
                for (size_t i = 0; i < COUNT(always); i++)
                    if (!CHECK(!strstr(names.text, always[i])))
                        printf("  %s, reference %zu: %s\n", stored.name, r, names.text);
                qx_session_destroy(session);
                answers++;
            }
            qx_model_destroy(model);
        }
    }
    CHECK(answers > 1000);
    qx_context_destroy(context);
}

static const char *references_text(unsigned references)
{
    static const char *const texts[] = {[QX_TFLITE_BIT] = "`tflite`",
                                        [QX_LITERT_BIT] = "`litert`",
                                        [QX_TFLM_BIT] = "`tflm`",
                                        [QX_BOTH_LITES] = "`tflite`, `litert`",
                                        [QX_TFLITE_BIT | QX_TFLM_BIT] = "`tflite`, `tflm`",
                                        [QX_ALL_REFERENCES] = "all"};
    return texts[references] ? texts[references] : "?";
}

/* A table of notes starts with its heading, and ends with an empty line. */
static size_t count_documented_notes(const char *page)
{
    size_t count = 0;
    for (const char *table = page; (table = strstr(table, "\n| Note | References |")); table++)
        for (const char *line = table; line && line[1] == '|'; line = strchr(line + 1, '\n'))
            count += line[3] == '`';
    return count;
}

static void the_docs_list_every_rule(void)
{
    char path[4096], row[128];
    size_t bytes = 0, count = 0;
    snprintf(path, sizeof path, "%s/docs/rules.md", root);
    char *page = (char *)read_file(path, &bytes);
    for (const qx_rule *const *table = qx_rule_tables; *table; table++) {
        for (const qx_rule *rule = *table; rule->note.rule; rule++, count++) {
            snprintf(row, sizeof row, "\n| `%s` | %s |", rule->note.rule,
                     references_text(rule->references));
            if (!CHECK(strstr(page, row) != NULL))
                printf("  docs/rules.md lacks%s\n", row);
            for (const char *const *op = rule->ops; op && *op; op++)
                CHECK(qx_op_find(*op) != NULL);
        }
    }
    CHECK_EQ(count_documented_notes(page), count);
    free(page);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s ROOT PACK...\n", argv[0]);
        return 2;
    }
    root = argv[1];
    packs = argv + 2;
    RUN(files_get_the_notes_of_their_reference);
    RUN(layers_with_weights);
    RUN(layers_without_weights);
    RUN(lstms);
    RUN(variables);
    RUN(layers_with_several_outputs);
    RUN(stored_answers_contradict_no_note);
    RUN(the_docs_list_every_rule);
    return check_finish();
}
