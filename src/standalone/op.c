/* The life of a stand-alone operator. */
#include "compiler/passes/fold.h"
#include "compiler/passes/passes.h"
#include "runtime/steps.h"
#include "standalone/builder.h"

static qx_status lower(qx_op *op, const qx_allocator *allocator, qx_describe_fn *describe,
                       const void *desc, qx_message *why)
{
    qx_builder builder = {.program = &op->executable.program, .buffers = op->buffers, .why = why};
    qx_program_init(builder.program, allocator);
    builder.program->saturates = true;
    return desc ? describe(&builder, desc) : QX_FAIL(why, QX_INVALID, "desc is NULL");
}

qx_status qx_op_validate(qx_describe_fn *describe, const void *desc, qx_message *why)
{
    qx_op unused = {0};
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = lower(&unused, NULL, describe, desc, why));
    return status;
}

static qx_status set_up_offload(qx_op *op, qx_message *why)
{
    QX_TRY(qx_offload_init(&op->offload, &op->executable, QX_OP_INPUTS, QX_OP_OUTPUTS, why));
    for (size_t i = 0; i < QX_COUNT(op->buffers); i++)
        if (op->buffers[i].name)
            op->offload.ports[i] =
                (qx_port){.tensor = &op->buffers[i].layout, .same_as = op->buffers[i].same_as};
    return qx_offload_allocate(&op->offload, why);
}

static qx_status build(qx_op *op, qx_describe_fn *describe, const void *desc, qx_message *why)
{
    qx_context *context = op->context;
    QX_TRY(lower(op, &context->allocator, describe, desc, why));
    qx_program *program = &op->executable.program;
    program->host = context->host;
    for (size_t i = 0; i < program->buffer_count; i++)
        if (program->buffers[i].kind == QX_BUFFER_CONSTANT)
            op->executable.model_bytes += program->buffers[i].bytes;
    QX_TRY(qx_fold(program, 0, why));
    qx_pass_options options = {.backend = context->backend, .externals_may_overlap = true};
    QX_TRY(qx_run_passes(program, &options, why));
    QX_TRY(qx_executable_build(&op->executable, context->backend, why));
    if (qx_on_device(context->backend))
        return set_up_offload(op, why);
    op->arena = qx_alloc(&context->allocator, op->executable.arena_bytes);
    return op->arena ? QX_OK : QX_FAIL_MEMORY(why);
}

qx_status qx_op_configure(qx_context *context, qx_describe_fn *describe, const void *desc,
                          qx_op **made)
{
    if (made)
        *made = NULL;
    if (!context || !made)
        return qx_report(context, QX_INVALID, "op is NULL");
    /* Validating first means that constants are read only if the whole description is sound. */
    qx_message why;
    QX_TRY(qx_report(context, qx_op_validate(describe, desc, &why), why.text));
    qx_op *op = qx_alloc_zeroed(&context->allocator, 1, sizeof *op);
    if (!op)
        return qx_report(context, QX_NO_MEMORY, "out of memory");
    op->context = context;
    context->references++;
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = build(op, describe, desc, &why));
    if (status == QX_OK)
        *made = op;
    else
        qx_op_destroy(op);
    return qx_report(context, status, why.text);
}

void qx_op_destroy(qx_op *op)
{
    if (!op)
        return;
    qx_context *context = op->context;
    if (qx_on_device(context->backend))
        qx_offload_free(&op->offload);
    qx_executable_free(&op->executable);
    qx_free(&context->allocator, op->arena);
    qx_free(&context->allocator, op);
    qx_context_destroy(context);
}

static qx_status bind(const qx_op *op, const void *const *inputs, void *const *outputs,
                      qx_address *externals, qx_message *why)
{
    if (!op || !inputs || !outputs)
        return QX_FAIL(why, QX_INVALID, "op, inputs or outputs is NULL");
    for (size_t i = 0; i < QX_COUNT(op->buffers); i++) {
        const qx_op_buffer *buffer = &op->buffers[i];
        externals[i] = (qx_address){0};
        externals[i].base = !buffer->name      ? NULL
                            : i < QX_OP_INPUTS ? (void *)inputs[i]
                                               : outputs[i - QX_OP_INPUTS];
        if (buffer->bytes && !externals[i].base)
            return QX_FAIL(why, QX_INVALID, "the buffer of %s is NULL", buffer->name);
        for (size_t k = 0; k < i && i >= QX_OP_INPUTS; k++)
            if (qx_overlap(externals[i].base, buffer->bytes, externals[k].base,
                           op->buffers[k].bytes) &&
                !(externals[i].base == externals[k].base && buffer->same_as >> k & 1))
                return QX_FAIL(why, QX_INVALID, "%s overlaps %s", buffer->name,
                               op->buffers[k].name);
    }
    return QX_OK;
}

qx_status qx_op_validate_buffers(const qx_op *op, const void *const *inputs, void *const *outputs,
                                 qx_message *why)
{
    qx_address externals[QX_OP_INPUTS + QX_OP_OUTPUTS];
    return bind(op, inputs, outputs, externals, why);
}

static qx_status run(qx_op *op, const void *const *inputs, void *const *outputs, qx_message *why)
{
    qx_address externals[QX_OP_INPUTS + QX_OP_OUTPUTS];
    QX_TRY(bind(op, inputs, outputs, externals, why));
    if (qx_on_device(op->context->backend))
        return qx_offload_run(&op->offload, externals, NULL, why);
    qx_frame frame = {.executable = &op->executable,
                      .externals = externals,
                      .arena = qx_aligned_arena(op->arena)};
    return qx_run_steps(&frame, why);
}

qx_status qx_op_run(qx_op *op, const void *const *inputs, void *const *outputs)
{
    if (!op)
        return QX_INVALID;
    qx_message why;
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = run(op, inputs, outputs, &why));
    return qx_report(op->context, status, why.text);
}

qx_status qx_opencl_enqueue_op(qx_op *op, const qx_opencl_buffer *inputs,
                               const qx_opencl_buffer *outputs)
{
    if (!op)
        return QX_INVALID;
    if (!qx_on_device(op->context->backend))
        return qx_report(op->context, QX_INVALID, "the context's back end is not opencl");
    qx_message why;
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = qx_offload_enqueue(&op->offload, inputs, outputs, &why));
    return qx_report(op->context, status, why.text);
}
