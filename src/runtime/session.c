/* Making a session, and describing it. */
#include "runtime/session.h"

#define MOST_ARENAS_BYTES ((size_t)1 << 30) /* of all threads together */

static qx_context *context_of(const qx_model *model)
{
    return model->graph->context;
}

/* A thread that has whole samples never waits for the others, which makes up for some threads'
 * being idle at the end of the batch. */
static bool suits_whole_samples(const qx_context *context, const qx_session_options *options)
{
    size_t rounded = qx_round_up(options->batch, context->backend->threads);
    return context->serial && !(options->flags & QX_SESSION_KEEP_TENSORS) && options->batch > 1 &&
           rounded - options->batch <= rounded / 3;
}

/* With a serial plan, each thread has an arena. */
static size_t arena_bytes_of(const qx_context *context, const qx_plan *plan)
{
    return qx_size_mul(plan->executable.arena_bytes, plan->serial ? context->backend->threads : 1);
}

static qx_status read_options(const qx_session_options *given, qx_session_options *options,
                              qx_message *why)
{
    QX_TRY(QX_STRUCT_READ(qx_session_options, flags, options, given, why));
    QX_TRY(qx_expect_flags(options->flags, QX_SESSION_KEEP_TENSORS | QX_SESSION_WHOLE_BATCH, why));
    if (!qx_arithmetic_of(options->reference) || options->reserved)
        return QX_FAIL(why, QX_UNSUPPORTED, "%s has a value that Qexact %s lacks",
                       options->reserved ? "reserved" : "reference", qx_version());
    options->batch = qx_max(1, options->batch);
    return QX_OK;
}

static qx_status check_partner(const qx_context *context, const qx_session_options *options,
                               qx_message *why)
{
    const qx_session *partner = options->share_variables_with;
    if (partner && partner->context != context)
        return QX_FAIL(why, QX_INVALID, "share_variables_with is a session of another context");
    if (partner && partner->batch != options->batch)
        return QX_FAIL(why, QX_INVALID, "the batch is %zu, but that of share_variables_with is %zu",
                       options->batch, partner->batch);
    return QX_OK;
}

static qx_status check_for_device(const qx_device *device, const qx_graph *graph,
                                  const qx_session_options *options, qx_message *why)
{
    if (device->flushes_denormals && qx_graph_computes_in_float(graph))
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "the model computes in float32, and this device flushes denormals to 0 or "
                       "otherwise departs from IEEE 754");
    if (options->arena)
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "this back end keeps its arena on the device; leave `arena` NULL");
    return QX_OK;
}

/* Reads the caller's options, and takes the model's plan for them. */
static qx_status acquire(qx_model *model, const qx_session_options *given,
                         qx_session_options *options, qx_plan **plan, qx_message *why)
{
    const qx_context *context = context_of(model);
    QX_TRY(read_options(given, options, why));
    QX_TRY(check_partner(context, options, why));
    qx_plan_key key = {.input_shapes = options->input_shapes,
                       .reference = options->reference,
                       .keep_tensors = options->flags & QX_SESSION_KEEP_TENSORS,
                       .serial = suits_whole_samples(context, options)};
    if (qx_on_device(context->backend)) {
        QX_TRY(check_for_device(context->backend->device, model->graph, options, why));
        key.batch = options->batch;
        key.whole_batch = options->flags & QX_SESSION_WHOLE_BATCH;
    }
    QX_TRY(qx_model_acquire(model, &key, plan, why));
    size_t room = qx_min(options->arena ? options->arena_bytes : SIZE_MAX, MOST_ARENAS_BYTES);
    if (!key.serial || arena_bytes_of(context, *plan) <= room)
        return QX_OK;

    /* With no room for an arena for each thread, the threads share each sample instead. */
    qx_model_release(model, *plan);
    *plan = NULL;
    key.serial = false;
    return qx_model_acquire(model, &key, plan, why);
}

qx_status qx_session_measure(qx_model *model, const qx_session_options *given, size_t *arena_bytes)
{
    if (!model || !arena_bytes)
        return qx_report(model ? context_of(model) : NULL, QX_INVALID, "arena_bytes is NULL");
    qx_message why;
    qx_session_options options;
    qx_plan *plan = NULL;
    QX_TRY(qx_report(context_of(model), acquire(model, given, &options, &plan, &why), why.text));
    *arena_bytes = arena_bytes_of(context_of(model), plan);
    qx_model_release(model, plan);
    return QX_OK;
}

static qx_status set_up_arena(qx_session *session, const qx_session_options *options,
                              qx_message *why)
{
    size_t needed = session->arena_bytes;
    if (options->arena && options->arena_bytes < needed)
        return QX_FAIL(why, QX_NO_MEMORY, "the arena has %zu bytes, but the session needs %zu",
                       options->arena_bytes, needed);
    if (!options->arena)
        session->own_arena = qx_alloc(&session->context->allocator, needed);
    session->arena = options->arena ? options->arena : session->own_arena;
    if (!session->arena)
        return QX_FAIL(why, QX_NO_MEMORY, "out of memory for an arena of %zu bytes", needed);
    return QX_OK;
}

static const qx_tensor *buffer_tensor(const qx_session *session, size_t index)
{
    return index < session->input_count ? qx_session_input(session, index)
                                        : qx_session_output(session, index - session->input_count);
}

static qx_status set_up_offload(qx_session *session, qx_message *why)
{
    QX_TRY(qx_offload_init(&session->offload, &session->plan->executable, session->input_count,
                           session->buffer_count - session->input_count, why));
    for (size_t i = 0; i < session->buffer_count; i++)
        session->offload.ports[i].tensor = buffer_tensor(session, i);
    session->offload.variables = session->buffers + session->buffer_count;
    session->offload.cancellation = &session->cancellation;
    return qx_offload_allocate(&session->offload, why);
}

static qx_status set_up(qx_session *session, const qx_session_options *given, qx_message *why)
{
    const qx_graph *graph = session->model->graph;
    const qx_allocator *allocator = &session->context->allocator;
    qx_session_options options;
    QX_TRY(acquire(session->model, given, &options, &session->plan, why));
    const qx_executable *executable = &session->plan->executable;
    session->batch = options.batch;
    session->arena_bytes = arena_bytes_of(session->context, session->plan);
    session->input_count = graph->inputs.count;
    session->buffer_count = graph->inputs.count + graph->outputs.count;
    session->buffer_bytes = qx_alloc_zeroed(allocator, session->buffer_count, sizeof(size_t));
    session->buffers =
        qx_alloc_zeroed(allocator, session->buffer_count + 2 * executable->program.variable_count,
                        sizeof(qx_address));
    if (!session->buffer_bytes || !session->buffers)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < session->buffer_count; i++) {
        session->buffer_bytes[i] =
            qx_size_mul(qx_tensor_bytes(buffer_tensor(session, i)), session->batch);
        if (session->buffer_bytes[i] > PTRDIFF_MAX)
            return QX_FAIL(why, QX_INVALID, "a batch of %zu is too large to address",
                           session->batch);
    }
    const qx_session *partner = options.share_variables_with;
    QX_TRY(qx_state_init(&session->state, session->model->graph, &executable->program,
                         session->batch, partner ? partner->state.store : NULL, why));
    qx_cancellation_init(&session->cancellation, &executable->program, options.should_cancel,
                         options.cancel_user);
    return qx_on_device(session->context->backend) ? set_up_offload(session, why)
                                                   : set_up_arena(session, &options, why);
}

qx_status qx_session_create(qx_model *model, const qx_session_options *options, qx_session **made)
{
    if (made)
        *made = NULL;
    if (!model || !made)
        return qx_report(model ? context_of(model) : NULL, QX_INVALID, "session is NULL");
    qx_context *context = context_of(model);
    qx_session *session = qx_alloc_zeroed(&context->allocator, 1, sizeof *session);
    if (!session)
        return qx_report(context, QX_NO_MEMORY, "out of memory");
    session->context = context;
    session->model = model;
    model->references++;
    qx_message why;
    qx_status status = set_up(session, options, &why);
    if (status == QX_OK)
        *made = session;
    else
        qx_session_destroy(session);
    return qx_report(context, status, why.text);
}

void qx_session_destroy(qx_session *session)
{
    if (!session)
        return;
    qx_model *model = session->model;
    const qx_allocator *allocator = &session->context->allocator;

    /* Only sessions that share the variables still need to know how an enqueued run ended. */
    const qx_variable_store *store = session->state.store;
    if (store && store->references > 1 && store->unconfirmed == session)
        qx_session_confirm_enqueued(session);
    if (qx_on_device(session->context->backend))
        qx_offload_free(&session->offload);
    qx_state_free(&session->state);
    if (session->plan)
        qx_model_release(model, session->plan);
    qx_free(allocator, session->own_arena);
    qx_free(allocator, session->buffer_bytes);
    qx_free(allocator, session->buffers);
    qx_free(allocator, session);
    qx_model_destroy(model);
}

const qx_tensor *qx_session_tensor(const qx_session *session, qx_tensor_id id)
{
    return session && qx_graph_tensor(session->model->graph, id) ? &session->plan->values[id].tensor
                                                                 : NULL;
}

const qx_tensor *qx_session_input(const qx_session *session, size_t index)
{
    return session ? qx_session_tensor(session, qx_graph_input(session->model->graph, index))
                   : NULL;
}

const qx_tensor *qx_session_output(const qx_session *session, size_t index)
{
    return session ? qx_session_tensor(session, qx_graph_output(session->model->graph, index))
                   : NULL;
}

size_t qx_session_variable_count(const qx_session *session)
{
    return session ? session->state.count : 0;
}

const qx_variable *qx_session_variable(const qx_session *session, size_t index)
{
    return index < qx_session_variable_count(session) ? &session->state.slots[index].described
                                                      : NULL;
}

size_t qx_session_arena_bytes(const qx_session *session)
{
    return session ? session->arena_bytes : 0;
}

uint64_t qx_session_node_macs(const qx_session *session, size_t node)
{
    return session && node < session->model->graph->node_count ? session->plan->macs[node] : 0;
}

/* A node may take several steps, such as quantizing its input and then multiplying. */
const char *qx_session_node_kernel(const qx_session *session, size_t node)
{
    if (!session || node >= session->model->graph->node_count)
        return NULL;
    const qx_executable *executable = &session->plan->executable;
    size_t step = session->plan->main_steps[node];
    if (step == QX_NO_STEP)
        return NULL;
    if (executable->steps[step].copied_bytes)
        return "memmove";
    const qx_backend *backend = executable->backend;
    return backend->kernel_name ? backend->kernel_name(executable->steps[step].prepared) : NULL;
}
