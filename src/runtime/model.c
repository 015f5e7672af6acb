/* A model's life, and the plans that it keeps for its sessions.
 *
 * One lock of the context guards every model's list of plans. Nothing is compiled or allocated
 * while it is held: so a session whose plan exists never waits for another to be made, and an
 * allocation that meets the memory limit can take the lock to free idle plans. */
#include "runtime/model.h"

qx_status qx_model_create(qx_graph *graph, qx_model **made)
{
    if (made)
        *made = NULL;
    if (!graph || !made)
        return qx_report(graph ? graph->context : NULL, QX_INVALID, "model is NULL");
    QX_TRY(qx_graph_check(graph));
    qx_context *context = graph->context;
    qx_model *model =
        qx_alloc_zeroed(&context->allocator, 1, sizeof *model + graph->inputs.count * sizeof(bool));
    if (!model || qx_find_shape_inputs(graph, model->shape_inputs, NULL) != QX_OK) {
        qx_free(&context->allocator, model);
        return qx_report(context, QX_NO_MEMORY, "out of memory");
    }
    for (size_t i = 0; i < graph->inputs.count; i++)
        model->has_shape_inputs |= model->shape_inputs[i];
    model->references = 1;
    model->graph = graph;
    graph->references++;
    graph->frozen = true;

    qx_lock_take(&context->plans_lock);
    model->next = context->models;
    model->link = &context->models;
    if (model->next)
        model->next->link = &model->next;
    context->models = model;
    qx_lock_release(&context->plans_lock);
    *made = model;
    return QX_OK;
}

/* Under the lock. Takes the plans that no session uses off the model's list, and gives them. */
static qx_plan *take_idle_plans(qx_model *model)
{
    qx_plan *idle = NULL;
    for (qx_plan **link = &model->plans; *link;) {
        qx_plan *plan = *link;
        if (plan->users) {
            link = &plan->next;
        } else {
            *link = plan->next;
            plan->next = idle;
            idle = plan;
        }
    }
    return idle;
}

static void destroy_plans(qx_plan *list)
{
    while (list) {
        qx_plan *next = list->next;
        qx_plan_destroy(list);
        list = next;
    }
}

void qx_model_destroy(qx_model *model)
{
    if (!model || --model->references)
        return;
    qx_graph *graph = model->graph;
    qx_context *context = graph->context;
    qx_lock_take(&context->plans_lock);
    *model->link = model->next;
    if (model->next)
        model->next->link = model->link;
    qx_lock_release(&context->plans_lock);
    destroy_plans(model->plans);
    qx_free(&context->allocator, model);
    qx_graph_destroy(graph);
}

const qx_graph *qx_model_graph(const qx_model *model)
{
    return model ? model->graph : NULL;
}

bool qx_model_input_decides_shape(const qx_model *model, size_t index)
{
    return model && index < model->graph->inputs.count && model->shape_inputs[index];
}

/* The plan is destroyed under the lock, which keeps its model from going first. */
bool qx_free_an_idle_plan(void *argument)
{
    qx_context *context = argument;
    qx_plan *idle = NULL;
    qx_lock_take(&context->plans_lock);
    for (qx_model *model = context->models; model && !idle; model = model->next)
        idle = take_idle_plans(model);
    bool found = idle != NULL;
    destroy_plans(idle);
    qx_lock_release(&context->plans_lock);
    return found;
}

/* Under the lock. Counts the caller among the users of what it finds. */
static qx_plan *use_plan(const qx_model *model, const qx_plan_key *key)
{
    qx_plan *plan = model->plans;
    while (plan && !qx_plan_matches(plan, model->graph, key))
        plan = plan->next;
    if (plan)
        plan->users++;
    return plan;
}

/* The idle plan goes only once the new one is made, which meanwhile finds its packed weights in the
 * store. Threads that make the same plan at once pack nothing twice either, and the first to finish
 * serves them all. */
qx_status qx_model_acquire(qx_model *model, const qx_plan_key *key, qx_plan **acquired,
                           qx_message *why)
{
    qx_lock *lock = &model->graph->context->plans_lock;
    qx_lock_take(lock);
    *acquired = use_plan(model, key);
    qx_lock_release(lock);
    if (*acquired)
        return QX_OK;

    qx_plan *made = NULL;
    qx_plan_key completed = *key;
    completed.shape_inputs = model->has_shape_inputs ? model->shape_inputs : NULL;
    QX_TRY(qx_plan_create(model->graph, &completed, &made, why));
    qx_lock_take(lock);
    made->next = model->plans;
    *acquired = use_plan(model, key);
    if (!*acquired) {
        made->users = 1;
        *acquired = made;
    }
    model->plans = made;
    qx_plan *idle = take_idle_plans(model);
    qx_lock_release(lock);
    destroy_plans(idle);
    return QX_OK;
}

void qx_model_release(qx_model *model, qx_plan *plan)
{
    qx_lock *lock = &model->graph->context->plans_lock;
    qx_lock_take(lock);
    qx_plan *idle = take_idle_plans(model); /* first, so that this one stays for the next session */
    plan->users--;
    qx_lock_release(lock);
    destroy_plans(idle);
}
