/* Keeps the table of docs/operators.md true. It must have a row for each of the library's operators
 * and no other, with exactly the types that the stored cases use. test_operators replays those
 * cases on every back end. A row that is wrong or missing is printed as it should be.
 *
 *   test_operator_docs DOCS PACK... */
#include "ops/op.h"
#include "support/pack.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERATORS = 256, ROW_BYTES = 1024 };

/* In the order of qx_op_tables. */
static const char *const groups[] = {"elementwise", "movement", "linear",
                                     "reductions",  "state",    "control"};

static const qx_type type_order[] = {QX_INT2,   QX_INT4,    QX_INT8,    QX_UINT8,   QX_INT16,
                                     QX_UINT16, QX_INT32,   QX_UINT32,  QX_INT64,   QX_UINT64,
                                     QX_BOOL,   QX_FLOAT16, QX_FLOAT32, QX_FLOAT64, QX_COMPLEX64};

/* The inputs that give a row its types, where that is not just the first. */
typedef struct {
    const char *op;
    size_t data, weights; /* `weights` is 0 if there are none */
} operand_roles;

static const operand_roles roles[] = {
    {"ASSIGN_VARIABLE", 1, 0},
    {"BATCH_MATMUL", 0, 1},
    {"CONV_2D", 0, 1},
    {"CONV_3D", 0, 1},
    {"CONV_3D_TRANSPOSE", 2, 1},
    {"DEPTHWISE_CONV_2D", 0, 1},
    {"EMBEDDING_LOOKUP", 1, 0},
    {"FILL", 1, 0},
    {"FULLY_CONNECTED", 0, 1},
    {"IF", 1, 0},
    {"LSTM", 0, 2},
    {"ONE_HOT", 2, 0},
    {"RNN", 0, 1},
    {"SCATTER_ND", 1, 0},
    {"SELECT", 1, 0},
    {"SELECT_V2", 1, 0},
    {"SPARSE_TO_DENSE", 2, 0},
    {"SPLIT", 1, 0},
    {"SVDF", 0, 1},
    {"TRANSPOSE_CONV", 2, 1},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 0, 2},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", 0, 1},
    {"WHILE", 2, 0},
};

typedef struct {
    const char *name, *group;
    size_t nodes;
    unsigned weights[QX_LAST_TYPE + 1]; /* by the data's type; its own bit stands for no others */
    unsigned outputs;                   /* those that differ from the data's type */
} operator_use;

static operator_use uses[MAX_OPERATORS];
static size_t use_count;
static const char *docs;

static void list_operators(void)
{
    for (size_t group = 0; qx_op_tables[group] && CHECK(group < COUNT(groups)); group++) {
        for (const qx_op_def *const *op = qx_op_tables[group]; *op; op++) {
            if (CHECK(use_count < MAX_OPERATORS))
                uses[use_count++] = (operator_use){.name = (*op)->name, .group = groups[group]};
        }
    }
}

static qx_type type_of(const qx_graph *graph, const qx_tensor_id *ids, size_t count, size_t index)
{
    const qx_tensor_def *def = index < count ? qx_graph_tensor(graph, ids[index]) : NULL;
    return def && def->tensor.type != QX_OPAQUE ? def->tensor.type : QX_NO_TYPE;
}

static void note_node(const qx_graph *graph, const qx_node_def *node, operator_use *use)
{
    operand_roles role = {0};
    for (size_t i = 0; i < COUNT(roles); i++) {
        if (strcmp(roles[i].op, node->op) == 0)
            role = roles[i];
    }
    qx_type output = type_of(graph, node->outputs, node->output_count, 0);
    qx_type data = type_of(graph, node->inputs, node->input_count, role.data);
    data = data ? data : output;
    qx_type weights =
        role.weights ? type_of(graph, node->inputs, node->input_count, role.weights) : data;
    use->nodes++;
    use->weights[data] |= 1U << weights;
    use->outputs |= output == data ? 0 : 1U << output;
}

static void note_pack(qx_context *context, const char *path)
{
    static stored_case stored;
    for (pack_reader reader = pack_open(path); pack_next(&reader, &stored);) {
        qx_graph *graph = NULL;
        CHECK_OK(context,
                 qx_graph_read_memory(context, stored.model.data, stored.model.bytes, &graph));
        for (size_t i = 0; i < qx_graph_node_count(graph); i++) {
            for (operator_use *use = uses; use < uses + use_count; use++) {
                if (strcmp(use->name, qx_graph_node(graph, i)->op) == 0)
                    note_node(graph, qx_graph_node(graph, i), use);
            }
        }
        qx_graph_destroy(graph);
    }
}

static void append(char *row, const char *first, const char *second)
{
    size_t used = strlen(row);
    snprintf(row + used, ROW_BYTES - used, "%s%s", first, second);
}

static void append_item(char *row, qx_type type)
{
    append(row, row[strlen(row) - 1] == '|' ? " " : ", ", qx_type_name(type));
}

static void write_row(const operator_use *use, char *row)
{
    snprintf(row, ROW_BYTES, "\n| [`%s`](operators/%s.md) |", use->name, use->group);
    for (const qx_type *data = type_order; data < type_order + COUNT(type_order); data++) {
        if (use->weights[*data] >> *data & 1)
            append_item(row, *data);
        for (const qx_type *other = type_order; other < type_order + COUNT(type_order); other++) {
            if (other != data && use->weights[*data] >> *other & 1) {
                append_item(row, *data);
                append(row, " × ", qx_type_name(*other));
            }
        }
    }
    append(row, " |", "");
    for (size_t i = 0; i < COUNT(type_order); i++) {
        if (use->outputs >> type_order[i] & 1)
            append_item(row, type_order[i]);
    }
    append(row, " | all |\n", "");
}

static char *read_page(const char *folder, const char *name)
{
    char path[4096];
    size_t bytes = 0;
    snprintf(path, sizeof path, "%s%s/%s.md", docs, folder, name);
    return (char *)read_file(path, &bytes);
}

static void every_operator_has_a_stored_case(void)
{
    for (const operator_use *use = uses; use < uses + use_count; use++) {
        if (!CHECK(use->nodes > 0))
            printf("no stored case uses %s\n", use->name);
    }
}

static void the_table_lists_what_the_cases_use(void)
{
    char *page = read_page("", "operators"), row[ROW_BYTES];
    for (const operator_use *use = uses; use < uses + use_count; use++) {
        write_row(use, row);
        if (!CHECK(strstr(page, row) != NULL))
            printf("%s", row + 1);
    }
    size_t rows = 0;
    for (const char *at = page; (at = strstr(at, "\n| [`")); at++)
        rows++;
    CHECK_EQ(rows, use_count);
    free(page);
}

static void each_group_s_page_describes_its_operators(void)
{
    for (const operator_use *use = uses; use < uses + use_count; use++) {
        char *page = read_page("/operators", use->group), name[ROW_BYTES];
        snprintf(name, sizeof name, "`%s`", use->name);
        if (!CHECK(strstr(page, name) != NULL))
            printf("operators/%s.md lacks %s\n", use->group, name);
        free(page);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s DOCS PACK...\n", argv[0]);
        return 2;
    }
    docs = argv[1];
    setvbuf(stdout, NULL, _IOLBF, 0);
    list_operators();
    qx_context *context = context_with((qx_context_options){.threads = 1});
    for (int i = 2; i < argc; i++)
        note_pack(context, argv[i]);
    qx_context_destroy(context);

    RUN(every_operator_has_a_stored_case);
    RUN(the_table_lists_what_the_cases_use);
    RUN(each_group_s_page_describes_its_operators);
    return check_finish();
}
