/* A model's life, and the plans that it keeps for its sessions. */
#include "runtime/model.h"

qx_status qx_model_create(qx_graph *graph, qx_model **model)
{
    if (model)
        *model = NULL;
    if (!graph || !model)
        return qx_report(graph ? graph->context : NULL, QX_INVALID, "model is NULL");
    QX_TRY(qx_graph_check(graph));
    *model = qx_alloc_zeroed(&graph->context->allocator, 1, sizeof **model);
    if (!*model)
        return qx_report(graph->context, QX_NO_MEMORY, "out of memory");
    (*model)->references = 1;
    (*model)->graph = graph;
    qx_lock_init(&(*model)->lock);
    graph->references++;
    graph->frozen = true;
    return QX_OK;
}

static void drop_unused_plans(qx_model *model)
{
    for (qx_plan **link = &model->plans; *link;) {
        qx_plan *plan = *link;
        if (plan->users) {
            link = &plan->next;
        } else {
            *link = plan->next;
            qx_plan_destroy(plan);
        }
    }
}

void qx_model_destroy(qx_model *model)
{
    if (!model || --model->references)
        return;
    qx_graph *graph = model->graph;
    drop_unused_plans(model);
    qx_lock_destroy(&model->lock);
    qx_free(&graph->context->allocator, model);
    qx_graph_destroy(graph);
}

const qx_graph *qx_model_graph(const qx_model *model)
{
    return model ? model->graph : NULL;
}

qx_status qx_model_acquire(qx_model *model, const qx_plan_key *key, qx_plan **acquired,
                           qx_message *why)
{
    qx_status status = QX_OK;
    qx_lock_take(&model->lock);
    qx_plan *plan = model->plans;
    while (plan && !qx_plan_matches(plan, model->graph, key))
        plan = plan->next;
    if (!plan) {
        drop_unused_plans(model);
        status = qx_plan_create(model->graph, key, &plan, why);
        if (status == QX_OK) {
            plan->next = model->plans;
            model->plans = plan;
        }
    }
    if (status == QX_OK) {
        plan->users++;
        *acquired = plan;
    }
    qx_lock_release(&model->lock);
    return status;
}

void qx_model_release(qx_model *model, qx_plan *plan)
{
    qx_lock_take(&model->lock);
    drop_unused_plans(model); /* first, so that this one stays for the next session */
    plan->users--;
    qx_lock_release(&model->lock);
}
