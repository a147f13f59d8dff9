/* Lends lanes, and drains them for the calls that need an idle device. */
#include "daemon/front/device/lanes.h"

#include "daemon/front/device/line.h"
#include "daemon/front/queue/stream.h"

#define FIRST_WINDOW_MS 2
#define MAX_LITTER_BYTES (512 * GCD_MIB)

/* What a job counts as, so that their number is bounded too. */
#define LEAST_LITTER_BYTES GCD_MIB

static void resume(void *worker)
{
    gcd_lanes_tidy(worker);
}

void gcd_lanes_init(struct gcd_worker *worker)
{
    struct gcd_lanes *lanes = &worker->lanes;
    for (int i = GCD_LANES - 1; i >= 0; i--)
        LL_PREPEND(lanes->free[i / GCD_LANES_PER_PRIORITY], &lanes->all[i]);
    lanes->timer = gcd_timer_create(worker);
    lanes->resume = (struct gcd_task){.run = resume, .owner = worker};
    gcd_line_init(lanes);
}

static void send_jobs(struct gcd_worker *worker)
{
    struct gcd_job *jobs = worker->lanes.jobs, *job, *next;
    worker->lanes.jobs = NULL;
    worker->lanes.urgent = false;
    worker->lanes.litter_bytes = 0;
    DL_FOREACH_SAFE(jobs, job, next)
        gcd_worker_call(worker, job);
}

void gcd_lanes_stop(struct gcd_worker *worker)
{
    GCD_HANDLE_CLOSE(worker->lanes.timer);
    gcd_task_cancel(&worker->lanes.resume);
    gcd_line_stop(&worker->lanes);
    worker->lanes.state = GCD_LANES_CALLING;
    send_jobs(worker);
}

static void on_window_over(uv_timer_t *timer)
{
    struct gcd_worker *worker = timer->data;
    struct gcd_lanes *lanes = &worker->lanes;
    for (int i = 0; i < GCD_LANES; i++)
        lanes->all[i].in_the_way = lanes->all[i].stream != NULL;
    lanes->in_the_way_count = lanes->busy_count;
    lanes->state = GCD_LANES_BLOCKED;
    gcd_notify(worker);
}

static void on_calls_done(void *owner, const struct gcd_answer *answer, int *fd)
{
    (void)answer, (void)fd;
    struct gcd_worker *worker = owner;
    if (!worker->child)
        return;
    /* Calls that came meanwhile wait until the streams that were held have had a turn. */
    worker->lanes.state = GCD_LANES_OPEN;
    if (worker->lanes.urgent)
        gcd_task_park(&worker->lanes.resume, &gcd_settled);
}

static void call_if_drained(struct gcd_worker *worker)
{
    struct gcd_lanes *lanes = &worker->lanes;
    if (lanes->state != GCD_LANES_DRAINING || lanes->busy_count)
        return;
    lanes->state = GCD_LANES_CALLING;
    uv_timer_stop(lanes->timer);
    send_jobs(worker);
    gcd_worker_call(worker, gcd_job_new(GCD_CALL_NOTHING, on_calls_done, worker));
}

static void drain(struct gcd_worker *worker, uint64_t window_ms)
{
    worker->lanes.state = GCD_LANES_DRAINING;
    worker->lanes.window_ms = window_ms;
    uv_timer_start(worker->lanes.timer, on_window_over, window_ms, 0);
    call_if_drained(worker);
}

void gcd_lanes_tidy(struct gcd_worker *worker)
{
    struct gcd_lanes *lanes = &worker->lanes;
    lanes->urgent = lanes->jobs != NULL;
    if (lanes->urgent && lanes->state == GCD_LANES_OPEN)
        drain(worker, FIRST_WINDOW_MS);
}

/* Returns false if the job had no need to wait, and has been sent. */
static bool hold_job(struct gcd_worker *worker, struct gcd_job *job)
{
    if (!worker->child || !(worker->device->info.flags & GCB_DEVICE_LOADS_NEED_IDLE)) {
        gcd_worker_call(worker, job);
        return false;
    }
    DL_APPEND(worker->lanes.jobs, job);
    return true;
}

void gcd_lanes_call(struct gcd_worker *worker, struct gcd_job *job)
{
    if (hold_job(worker, job))
        gcd_lanes_tidy(worker);
}

void gcd_lanes_call_later(struct gcd_worker *worker, struct gcd_job *job, uint64_t bytes)
{
    if (!hold_job(worker, job))
        return;
    worker->lanes.litter_bytes += GCP_MAX(bytes, LEAST_LITTER_BYTES);
    if (worker->lanes.litter_bytes > MAX_LITTER_BYTES)
        gcd_lanes_tidy(worker);
    else
        gcd_worker_upkeep(worker);
}

struct gcd_object *gcd_lanes_obstacle(struct gcd_stream *stream)
{
    struct gcd_tenant *tenant = stream->tenant;
    struct gcd_object *worker = &tenant->worker->object;
    struct gcd_lanes *lanes = &tenant->worker->lanes;
    int level = stream->priority + 1;
    if (lanes->state == GCD_LANES_DRAINING || lanes->state == GCD_LANES_CALLING)
        return worker;
    if (stream->lane) {
        bool is_wanted =
            (lanes->line[level].waiters && !stream->lane->is_new) || tenant->lanes[level].wanted;
        return stream->lane->in_the_way || is_wanted ? worker : NULL;
    }
    if (tenant->lanes[level].held &&
        lanes->lent[level] >= GCD_LANES_PER_PRIORITY - GCD_RESERVED_LANES) {
        tenant->lanes[level].wanted = lanes->rationed[level] = true;
        return worker;
    }
    return gcd_line_obstacle(lanes, stream);
}

static void count_busy(struct gcd_tenant *tenant, int change, uint64_t now_ns)
{
    gcd_busy_count(&tenant->busy, change, now_ns);
    gcd_busy_count(&tenant->device->busy, change, now_ns);
}

struct gcd_lane *gcd_lane_take(struct gcd_stream *stream)
{
    struct gcd_lanes *lanes = &stream->tenant->worker->lanes;
    int level = stream->priority + 1;
    struct gcd_lane *lane = lanes->free[level];
    lanes->free[level] = lane->next;
    lanes->lent[level]++;
    stream->tenant->lanes[level].held++;
    lanes->busy_count++;
    gcd_busy_lanes++;
    uint64_t now_ns = gcp_now_ns();
    count_busy(stream->tenant, 1, now_ns);
    gcd_line_note_taken(lanes, stream, lane, now_ns);
    lane->stream = stream;
    lane->is_new = true;
    return lane;
}

void gcd_lane_return(struct gcd_stream *stream)
{
    struct gcd_worker *worker = stream->tenant->worker;
    struct gcd_lanes *lanes = &worker->lanes;
    struct gcd_lane *lane = stream->lane;
    int level = stream->priority + 1;
    bool was_last_in_the_way = lane->in_the_way && --lanes->in_the_way_count == 0;
    gcd_line_note_returned(lanes, stream);
    *lane = (struct gcd_lane){0};
    LL_PREPEND(lanes->free[level], lane);
    lanes->busy_count--;
    gcd_busy_lanes--;
    count_busy(stream->tenant, -1, gcp_now_ns());
    lanes->lent[level]--;
    stream->tenant->lanes[level].held--;
    gcd_line_move(lanes, level);
    if (lanes->rationed[level] || stream->tenant->lanes[level].wanted)
        gcd_notify(worker);
    lanes->rationed[level] = stream->tenant->lanes[level].wanted = false;
    if (was_last_in_the_way && lanes->state == GCD_LANES_BLOCKED)
        drain(worker, 2 * lanes->window_ms);
    else
        call_if_drained(worker);
}
