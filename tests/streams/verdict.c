#include "verdict.h"

#include "flags.h"
#include "oracle.h"

struct court {
    const struct script *script;
    const struct playback *playback;
    bool kernels_seen;
    unsigned covered;   // the ways to clash that must be reported
    struct order cured; // the script's order, with the waits that umguard has added
    struct verdict verdict;
};

static const struct report *reports_end(const struct court *court)
{
    return court->playback->reports + court->playback->count;
}

static void object(struct court *court, const char *fault)
{
    court->verdict.fault = court->verdict.fault ? court->verdict.fault : fault;
}

static int graph_of(int site)
{
    return (site - MOST_STEPS) / MOST_PARTS;
}

static unsigned clash_in_graph(const struct script *script, const struct report *report)
{
    const struct parts *graph = &script->graphs[graph_of(report->later)];
    int one = report->earlier % MOST_PARTS, other = report->later % MOST_PARTS;
    bool ordered = node_leads(graph, one, other) || node_leads(graph, other, one);
    return ordered || graph_of(report->earlier) != graph_of(report->later)
               ? 0
               : parts_clash(&graph->list[one], &graph->list[other], report->offset);
}

static unsigned clash_reported(const struct order *order, const struct report *report)
{
    if (report->reason == WITHIN_GRAPH)
        return clash_in_graph(order->script, report);
    if (report->reason == WITHIN_BATCH)
        return order->script->steps[report->later].verb == QUEUE_BATCH
                   ? step_inner_clashes(order->script, report->later)
                   : 0;
    bool ordered = report->earlier >= report->later || order->before[report->later] & step_bit(report->earlier);
    return ordered ? 0 : steps_clash(order->script, report->earlier, report->later, report->offset);
}

static void find_false_alarms(struct court *court)
{
    struct order written = order_of(court->script);
    for (const struct report *report = court->playback->reports; report < reports_end(court); report++)
        if (!(clash_reported(&written, report) & court->covered))
            object(court, format("false alarm: %d and %d do not race at that byte", report->earlier, report->later));
}

// Only what is reported at the later operation's own call is cured.
static void follow_cures(struct court *court)
{
    for (int step = 0; step < court->script->step_count; step++) {
        for (const struct report *report = court->playback->reports; report < reports_end(court); report++) {
            if (report->reason != BETWEEN_STREAMS || report->later != step || report->during != step)
                continue;
            if (order_preview(&court->cured, step) & step_bit(report->earlier) && !court->script->steps[step].split)
                object(court, format("%d and %d are reported, though a cure has ordered them", report->earlier, step));
            order_cure(&court->cured, report->earlier, step);
        }
        order_step(&court->cured, step);
    }
}

static void excuse(struct court *court, bool flag_may_order, const char *race)
{
    court->verdict.excused++;
    if (!court->playback->hidden_order)
        object(court, format("silent miss: %s", race));
    else if (!flag_may_order)
        object(court, format("miss: %s, and no flag could order them", race));
}

static bool is_reported(const struct court *court, int earlier, int later)
{
    for (const struct report *report = court->playback->reports; report < reports_end(court); report++)
        if (report->earlier == earlier && report->later == later)
            return true;
    return false;
}

// With kernels=1, the latest race with each stream stands for the earlier ones.
static void find_misses_between(struct court *court, int later)
{
    const struct order *order = &court->cured;
    step_set racing = clashing_steps(court->script, later, ~order->before[later], court->covered);
    for (int earlier = later - 1; earlier >= 0; earlier--) {
        if (!(racing & step_bit(earlier)))
            continue;
        if (!is_reported(court, earlier, later))
            excuse(court, (court->kernels_seen ? flag_may_order_seen : flag_may_order_unseen)(order, earlier, later),
                   format("%d and %d race", earlier, later));
        for (int i = 0; court->kernels_seen && i < earlier; i++)
            racing &= order->lane[i] == order->lane[earlier] ? ~step_bit(i) : racing;
    }
}

// One report is enough here. The Fixes must bring out the others.
static void find_miss_within(struct court *court, int index)
{
    const struct step *step = &court->script->steps[index];
    bool reported = is_reported(court, index, index), is_graph = step->verb == LAUNCH_GRAPH;
    for (const struct report *report = court->playback->reports; report < reports_end(court); report++)
        reported |= is_graph && report->reason == WITHIN_GRAPH && graph_of(report->later) == step->object;
    if (!reported && step_inner_clashes(court->script, index) & court->covered)
        excuse(court, is_graph && flag_may_order_nodes(parts_of(court->script, index), court->kernels_seen),
               format("two parts of %d race", index));
}

// A racy batch is cured too, as its copies are then made in turn.
static void compare_values(struct court *court)
{
    struct script split = *court->script;
    struct order order = court->cured;
    order.script = &split;
    for (int i = 0; i < split.step_count; i++)
        split.steps[i].split = split.steps[i].verb == QUEUE_BATCH;
    struct memories memories;
    run_in_queue_order(&split, &memories);
    court->verdict.has_values = !unordered_clashes(&order);
    if (court->verdict.has_values && !playback_has_values(court->playback, &memories))
        object(court, "the values are wrong");
}

struct verdict verdict_on(const struct script *script, const struct playback *playback, bool kernels_seen)
{
    struct court court = {.script = script,
                          .playback = playback,
                          .kernels_seen = kernels_seen,
                          .covered = kernels_seen ? CLASH_RACY : CLASH_AT_CALL,
                          .cured.script = script,
                          .verdict.fault = playback->fault};
    const struct outcome *outcome = &playback->outcome;
    if (outcome->status != (playback->count ? 66 : 0) || (!playback->count && *outcome->err))
        object(&court, format("the run ends wrongly:\n%s%s", outcome->status > 0 ? "" : outcome->out, outcome->err));
    find_false_alarms(&court);
    if (court.verdict.fault)
        return court.verdict;
    follow_cures(&court);
    for (int step = 0; step < script->step_count; step++) {
        find_misses_between(&court, step);
        find_miss_within(&court, step);
    }
    compare_values(&court);
    return court.verdict;
}
