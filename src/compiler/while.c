/* Lowering a WHILE: as a loop (loop.h) or, if its shapes change, unrolled. */
#include "base/limits.h"
#include "compiler/loop.h"

static qx_status bind_outputs(const qx_node *node, const qx_value *carried)
{
    for (size_t i = 0; i < node->def->output_count; i++)
        QX_TRY(qx_bind_value(&node->values[node->def->outputs[i]], &carried[i], node->why));
    return QX_OK;
}

/* Copies each value that changes to a new home. A variable's handle must not change. */
static void give_homes(const qx_node *node, qx_value *carried, qx_loop *loop)
{
    const qx_graph *body = node->def->subgraphs[QX_LOOP_BODY];
    for (size_t i = 0; i < node->def->input_count; i++) {
        if (body->outputs.ids[i] == body->inputs.ids[i] || carried[i].tensor.type == QX_OPAQUE)
            continue;
        size_t bytes = qx_tensor_bytes(&carried[i].tensor);
        loop->slots[i].home = qx_program_rewritable(node->program, bytes);
        qx_emit_bytes(node->program, loop->slots[i].home, carried[i].place, bytes);
        carried[i].place = loop->slots[i].home;
    }
}

static bool is_same_place(qx_operand a, qx_operand b)
{
    return a.buffer == b.buffer && a.offset == b.offset;
}

static qx_status expect_steady(const qx_value *now, const qx_value *next, size_t slot,
                               qx_message *why)
{
    if (!qx_shape_equal(&now->tensor.shape, &next->tensor.shape))
        return QX_FAIL(why, QX_UNSUPPORTED, "its body changes the shape of value %zu from %s to %s",
                       slot, qx_shape_text(&now->tensor.shape).text,
                       qx_shape_text(&next->tensor.shape).text);
    if (now->tensor.type == QX_OPAQUE && !is_same_place(now->place, next->place))
        return QX_FAIL(why, QX_UNSUPPORTED, "its body changes the variable that value %zu names",
                       slot);
    return QX_OK;
}

/* Ends an iteration. A next value that is in another slot's home is first set aside, since that
 * home is about to be overwritten. The homes are the buffers from the loop's first up to
 * `homes_end`. */
static qx_status carry_over(const qx_node *node, const qx_scope *body, const qx_value *carried,
                            size_t homes_end)
{
    qx_program *program = node->program;
    const qx_loop *loop = body->loop;
    size_t count = node->def->input_count;
    qx_operand *sources = qx_program_alloc(program, count, sizeof *sources);
    for (size_t i = 0; sources && i < count; i++) {
        const qx_value *next = qx_result_of(body, i);
        QX_TRY(expect_steady(&carried[i], next, i, node->why));
        sources[i] = next->place;
        if (next->place.buffer >= loop->first_buffer && next->place.buffer < homes_end &&
            !is_same_place(next->place, carried[i].place)) {
            sources[i] = qx_program_temporary(program, qx_tensor_bytes(&next->tensor));
            qx_emit_bytes(program, sources[i], next->place, qx_tensor_bytes(&next->tensor));
        }
    }
    for (size_t i = 0; sources && i < count; i++)
        if (loop->slots[i].home.buffer && !is_same_place(sources[i], carried[i].place))
            qx_emit_bytes(program, carried[i].place, sources[i],
                          qx_tensor_bytes(&carried[i].tensor));
    return qx_program_status(program, node->why);
}

static qx_status start_loop(const qx_node *node, qx_value *carried, qx_loop *loop)
{
    qx_program *program = node->program;
    const qx_graph *body = node->def->subgraphs[QX_LOOP_BODY];
    *loop = (qx_loop){.slots = qx_program_alloc(program, node->def->input_count, sizeof(qx_slot)),
                      .uses = qx_find_uses(program, body),
                      .first_buffer = program->buffer_count};
    if (!loop->slots || !loop->uses)
        return QX_FAIL_MEMORY(node->why);
    memset(loop->slots, 0, node->def->input_count * sizeof *loop->slots);
    qx_find_list_updates(body, loop->uses);
    qx_find_counters(program, body, carried, loop);
    give_homes(node, carried, loop);
    return QX_OK;
}

static qx_status lower_as_loop(qx_lowering *lowering, const qx_node *node, qx_value *carried)
{
    qx_program *program = node->program;
    qx_loop loop;
    QX_TRY(start_loop(node, carried, &loop));
    size_t homes_end = program->buffer_count, start = program->step_count;
    uint64_t macs_before = lowering->macs;
    qx_program_control(program, QX_STEP_LOOP, (qx_operand){0});

    qx_scope condition, body;
    const uint8_t *known = NULL;
    QX_TRY(qx_lower_subgraph(lowering, node, QX_LOOP_CONDITION, carried, NULL, &condition));
    QX_TRY(qx_read_condition(node, qx_result_of(&condition, 0), &known));
    qx_count_iterations(&condition, &loop);
    if (loop.count == 0) { /* its body need not make sense, as with an empty sequence */
        program->step_count = start;
        return bind_outputs(node, carried);
    }
    program->steps[start].count = loop.count;
    if (!loop.is_counted)
        qx_emit_test(program, QX_STEP_BREAK_UNLESS, qx_result_of(&condition, 0));

    QX_TRY(qx_lower_subgraph(lowering, node, QX_LOOP_BODY, carried, &loop, &body));
    QX_TRY(carry_over(node, &body, carried, homes_end));
    qx_program_control(program, QX_STEP_END, (qx_operand){0});
    size_t end = program->step_count;
    QX_TRY(qx_lower_hoisted(&body));
    qx_program_hoist(program, end, start);
    if (loop.is_counted)
        lowering->macs = macs_before + (lowering->macs - macs_before) * loop.count;
    return bind_outputs(node, carried);
}

/* Lowers each iteration for its own shapes. That takes a condition that folds to a constant each
 * time; if it does not, this clears *is_possible. */
static qx_status unroll(qx_lowering *lowering, const qx_node *node, qx_value *carried,
                        bool *is_possible)
{
    for (size_t n = 0;; n++) {
        qx_scope condition, body;
        const uint8_t *holds = NULL;
        QX_TRY(qx_lower_subgraph(lowering, node, QX_LOOP_CONDITION, carried, NULL, &condition));
        QX_TRY(qx_read_condition(node, qx_result_of(&condition, 0), &holds));
        *is_possible = holds != NULL;
        if (!holds)
            return QX_FAIL(node->why, QX_UNSUPPORTED,
                           "its condition is not known until the model runs");
        if (!*holds)
            return bind_outputs(node, carried);
        QX_TRY(qx_expect_at_most(n + 1, QX_MOST_UNROLLED, "iterations of a loop that is unrolled",
                                 node->why));
        QX_TRY(qx_lower_subgraph(lowering, node, QX_LOOP_BODY, carried, NULL, &body));
        for (size_t i = 0; i < node->def->input_count; i++)
            carried[i] = *qx_result_of(&body, i);
    }
}

qx_status qx_lower_while(qx_lowering *lowering, const qx_node *node, qx_value *carried)
{
    qx_program *program = node->program;
    bool can_unroll = true;
    if (program->initializing)
        return unroll(lowering, node, carried, &can_unroll);

    const qx_lowered_call **calls = &lowering->plan->calls[program->node], *calls_before = *calls;
    uint64_t macs_before = lowering->macs;
    qx_blocks blocks = qx_begin_blocks(node);
    qx_status status = lower_as_loop(lowering, node, carried);
    if (status != QX_OK && !program->failed)
        program->step_count = blocks.first_step;
    qx_end_blocks(program, blocks);
    if (status == QX_OK || status == QX_NO_MEMORY || program->failed)
        return status;

    qx_message cause = *node->why;
    *calls = calls_before;
    lowering->macs = macs_before;
    for (size_t i = 0; i < node->def->input_count; i++)
        carried[i] = *qx_input_value(node, i);
    qx_status unrolled = unroll(lowering, node, carried, &can_unroll);
    if (can_unroll)
        return unrolled;
    if (status == QX_INVALID)
        return QX_FAIL(node->why, status, "%s", cause.text);
    return QX_FAIL(node->why, status,
                   "%s; shapes may change in a loop only if constants decide how often it runs",
                   cause.text);
}
