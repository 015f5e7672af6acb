#include "sketch.h"

static const char *const role_names[ROLES] = {"computed", "input", "constant", "variable"};

bool is_tflite(const uint8_t *data, size_t bytes)
{
    return bytes >= 8 && !memcmp(data + 4, "TFL3", 4);
}

static const char *next_word(char **rest)
{
    char *word = *rest, *end = word;
    while (*end && *end != ' ')
        end++;
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

static void read_numbers(char **rest, numbers *list)
{
    for (char *end = NULL;; *rest = end + (*end == ' ')) {
        double value = strtod(*rest, &end);
        if (end == *rest || (*end && *end != ' '))
            return;
        numbers_add(list, value);
    }
}

static void read_tensor(char *rest, sketch_tensor *tensor)
{
    *tensor = (sketch_tensor){.type = QX_INT8};
    const char *type = next_word(&rest), *role = next_word(&rest);
    for (qx_type each = QX_INT8; each <= QX_COMPLEX64; each++)
        if (!strcmp(type, qx_type_name(each)))
            tensor->type = each;
    for (tensor_role each = 0; each < ROLES; each++)
        if (!strcmp(role, role_names[each]))
            tensor->role = each;
    while (*rest) {
        const char *key = next_word(&rest);
        read_numbers(&rest, !strcmp(key, "shape")    ? &tensor->shape
                            : !strcmp(key, "scales") ? &tensor->scales
                            : !strcmp(key, "zeros")  ? &tensor->zeros
                            : !strcmp(key, "axis")   ? &tensor->axis
                                                     : &tensor->values);
    }
}

static void read_node(char *rest, sketch_node *node, bool once)
{
    *node = (sketch_node){.once = once};
    snprintf(node->op, WORD_BYTES, "%s", next_word(&rest));
    while (*rest) {
        const char *key = next_word(&rest), *equals = strchr(key, '=');
        if (*key == '@') {
            snprintf(node->variable, WORD_BYTES, "%s", key + 1);
        } else if (!equals) {
            read_numbers(&rest, *key == 'i' ? &node->in : *key == 'o' ? &node->out : &node->via);
        } else if (node->option_count < MOST_OPTIONS) {
            sketch_option *option = &node->options[node->option_count++];
            snprintf(option->name, WORD_BYTES, "%.*s", (int)(equals - key), key);
            option->value = strtod(equals + 1, NULL);
        }
    }
}

static void read_line(sketch *self, char *rest)
{
    const char *kind = next_word(&rest);
    bool once = !strcmp(kind, "once");
    if (!strcmp(kind, "tensor") && self->tensor_count < MOST_TENSORS)
        read_tensor(rest, &self->tensors[self->tensor_count++]);
    else if ((once || !strcmp(kind, "node")) && self->node_count < MOST_NODES)
        read_node(rest, &self->nodes[self->node_count++], once);
    else if (!strcmp(kind, "outputs"))
        read_numbers(&rest, &self->outputs);
    else if (!strcmp(kind, "seed"))
        read_numbers(&rest, &self->seed);
    else if (!strcmp(kind, "expect"))
        snprintf(self->expected, sizeof self->expected, "%s", rest);
}

static void read_tflite(sketch *self, const uint8_t *data, size_t bytes)
{
    fuzz_heap heap = {.left = 16 << 20};
    qx_context *context = fuzz_context("portable", &heap);
    qx_graph *graph = NULL;
    if (qx_graph_read_memory(context, data, bytes, &graph) == QX_OK)
        sketch_copy_graph(self, graph);
    qx_graph_destroy(graph);
    qx_context_destroy(context);
}

void sketch_read(sketch *self, const uint8_t *data, size_t bytes)
{
    self->tensor_count = self->node_count = self->outputs.count = self->seed.count = 0;
    self->expected[0] = '\0';
    if (is_tflite(data, bytes)) {
        read_tflite(self, data, bytes);
        return;
    }
    char *text = calloc(bytes + 1, 1), *rest = NULL;
    REQUIRE(text);
    memcpy(text, data, bytes);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        read_line(self, line);
    free(text);
}

static void write_number(FILE *out, double value)
{
    if (value == (double)(int32_t)whole(value))
        fprintf(out, "%d", (int)value);
    else
        fprintf(out, value == (double)whole(value) ? "%.0f" : "%.9g", value);
}

static void write_numbers(FILE *out, const char *key, const numbers *list)
{
    if (list->count)
        fputs(key, out);
    for (size_t i = 0; i < list->count; i++) {
        fputc(' ', out);
        write_number(out, list->at[i]);
    }
}

static void write_node(FILE *out, const sketch_node *node)
{
    fprintf(out, "\n%s %s", node->once ? "once" : "node", node->op);
    write_numbers(out, " in", &node->in);
    write_numbers(out, " out", &node->out);
    write_numbers(out, " via", &node->via);
    for (size_t i = 0; i < node->option_count; i++) {
        fprintf(out, " %s=", node->options[i].name);
        write_number(out, node->options[i].value);
    }
    if (node->variable[0])
        fprintf(out, " @%s", node->variable);
}

size_t sketch_write(const sketch *self, uint8_t *text, size_t capacity)
{
    FILE *out = fmemopen(text, capacity, "w");
    REQUIRE(out);
    write_numbers(out, "seed", &self->seed);
    for (const sketch_tensor *t = self->tensors; t < self->tensors + self->tensor_count; t++) {
        fprintf(out, "\ntensor %s %s", qx_type_name(t->type), role_names[t->role]);
        write_numbers(out, " shape", &t->shape);
        write_numbers(out, " scales", &t->scales);
        write_numbers(out, " zeros", &t->zeros);
        write_numbers(out, " axis", &t->axis);
        write_numbers(out, " values", &t->values);
    }
    for (size_t i = 0; i < self->node_count; i++)
        write_node(out, &self->nodes[i]);
    write_numbers(out, "\noutputs", &self->outputs);
    fputc('\n', out);
    size_t bytes = fflush(out) == 0 && !ferror(out) ? (size_t)ftell(out) : 0;
    fclose(out);
    return bytes < capacity ? bytes : 0;
}
