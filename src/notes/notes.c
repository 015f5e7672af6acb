#include "notes/notes.h"

#include "ops/state/lstm_node.h"

const qx_rule *const qx_rule_tables[] = {qx_form_rules, qx_weight_rules, qx_operator_rules,
                                         qx_overflow_rules, NULL};

bool qx_op_in(const qx_node *node, const char *const *ops)
{
    while (*ops && !qx_op_is(node, *ops))
        ops++;
    return *ops != NULL;
}

const qx_note *qx_find_note(const qx_noted_node *noted, qx_reference reference, size_t index)
{
    const qx_node *node = &noted->node;
    for (const qx_rule *const *table = qx_rule_tables; *table; table++) {
        for (const qx_rule *rule = *table; rule->note.rule; rule++) {
            bool applies =
                rule->references >> reference & 1 && (!rule->ops || qx_op_in(node, rule->ops));
            if (applies && rule->is_met(node) && index-- == 0)
                return &rule->note;
        }
    }
    return NULL;
}

bool qx_is_hybrid(const qx_node *node)
{
    size_t weights =
        qx_op_in(node, QX_OPS(QX_LSTM_OPS)) ? QX_LSTM_INPUT_WEIGHTS + QX_LSTM_FORGET_GATE : 1;
    return qx_input_type(node, qx_data_index(node)) == QX_FLOAT32 &&
           qx_input_type(node, weights) != QX_FLOAT32;
}

double qx_add_output_ratio(const qx_node *node)
{
    const qx_tensor *out = qx_output(node);
    double common = 2 * (double)fmaxf(qx_input(node, 0)->scale, qx_input(node, 1)->scale);
    return common / ldexp(out->scale, qx_add_headroom(out->type));
}
