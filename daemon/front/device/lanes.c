/* Lends lanes, and drains them for the calls that need an idle device. */
#include "daemon/front/device/lanes.h"

#include "daemon/front/core/options.h"
#include "daemon/front/queue/stream.h"

#define FIRST_WINDOW_MS 2
#define RESERVED_LANES 32 /* Of each priority, for tenants that have none, and for the line. */
#define MAX_LITTER_BYTES (512 * GCD_MIB)

/* What a job counts as, so that their number is bounded too. */
#define LEAST_LITTER_BYTES GCD_MIB

/* With a line, short work is bound by the caches: launching a graph that has left them costs the
 * driver over twice as much. So no more take turns at once than keep the device busy, and each has
 * several steps. The line moves now and then in any case. */
#define ENOUGH_LANES 44
#define TURN_WEIGHT 24 /* A launch and its mark weigh 2. */
#define LINE_STEP_NS 50000
#define YOUNG_SHIFT 20 /* A period is about a millisecond. */

static uint64_t events; /* Puts in order when streams have lined up, and given back lanes. */

static void resume(void *worker)
{
    gcd_lanes_tidy(worker);
}

static uint32_t unpromised(const struct gcd_lanes *lanes, int level)
{
    return GCD_LANES_PER_PRIORITY - lanes->lent[level] - lanes->promised[level];
}

static struct gcd_young *young_at(struct gcd_lanes *lanes, int level, uint64_t period)
{
    struct gcd_young *young = &lanes->young[level];
    if (period > young->period)
        *young =
            (struct gcd_young){period, {0, period == young->period + 1 ? young->counts[0] : 0}};
    return young;
}

static void count_young(struct gcd_lanes *lanes, int level, const struct gcd_lane *lane, int change)
{
    struct gcd_young *young = young_at(lanes, level, lane->period);
    if (young->period - lane->period < GCD_COUNT_OF(young->counts))
        young->counts[young->period - lane->period] += (uint32_t)change;
}

/* Only lanes that were taken lately count, since the others have long work. */
static bool line_may_move(struct gcd_lanes *lanes, int level, uint64_t now_ns)
{
    if (!gcd_options.poll_us || !gcd_loop_is_polling())
        return true;
    const uint32_t *counts = young_at(lanes, level, now_ns >> YOUNG_SHIFT)->counts;
    return counts[0] + counts[1] + lanes->promised[level] < ENOUGH_LANES ||
           now_ns - lanes->moved_ns[level] >= LINE_STEP_NS;
}

/* A free lane is promised to one stream, since waking the whole line would make each step cost as
 * much as the line is long. */
static void promise(struct gcd_lanes *lanes, int level)
{
    for (struct gcd_task *first;
         unpromised(lanes, level) && (first = lanes->line[level].waiters);) {
        uint64_t now_ns = gcp_now_ns();
        if (!line_may_move(lanes, level, now_ns)) {
            if (!lanes->hand_on.list)
                gcd_task_park(&lanes->hand_on, &gcd_turn);
            return;
        }
        ((struct gcd_stream *)first->owner)->standing.promised_in = lanes->round;
        lanes->promised[level]++;
        lanes->moved_ns[level] = now_ns;
        gcd_task_post(first);
        gcd_task_park(&lanes->hand_on, &gcd_settled);
    }
}

/* Those that were woken have run, and may not have taken their lanes after all. */
static void hand_on(void *owner)
{
    static uint64_t rounds; /* Of all workers, since a stream can move. */
    struct gcd_lanes *lanes = owner;
    lanes->round = ++rounds;
    for (int level = 0; level < GCD_PRIORITIES; level++) {
        lanes->promised[level] = 0;
        promise(lanes, level);
    }
}

void gcd_lanes_init(struct gcd_worker *worker)
{
    struct gcd_lanes *lanes = &worker->lanes;
    for (int i = GCD_LANES - 1; i >= 0; i--)
        LL_PREPEND(lanes->free[i / GCD_LANES_PER_PRIORITY], &lanes->all[i]);
    lanes->timer = gcd_timer_create(worker);
    lanes->resume = (struct gcd_task){.run = resume, .owner = worker};
    lanes->hand_on = (struct gcd_task){.run = hand_on, .owner = lanes};
    hand_on(lanes);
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
    gcd_task_cancel(&worker->lanes.hand_on);
    for (int level = 0; level < GCD_PRIORITIES; level++)
        gcd_notify(&worker->lanes.line[level]);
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

/* Whether its next lane begins a turn. It does too for one that would be first by now, had it lined
 * up when it gave back its last. */
static bool is_due_a_turn(const struct gcd_lanes *lanes, const struct gcd_stream *stream)
{
    const struct gcd_task *first = lanes->line[stream->priority + 1].waiters;
    return !first || stream->standing.promised_in == lanes->round ||
           stream->standing.returned < ((const struct gcd_stream *)first->owner)->standing.joined;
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
        lanes->lent[level] >= GCD_LANES_PER_PRIORITY - RESERVED_LANES) {
        tenant->lanes[level].wanted = lanes->rationed[level] = true;
        return worker;
    }
    bool has_turn = stream->standing.weight < TURN_WEIGHT || is_due_a_turn(lanes, stream);
    if (stream->standing.promised_in == lanes->round ||
        (has_turn && unpromised(lanes, level) > (lanes->line[level].waiters ? RESERVED_LANES : 0)))
        return NULL;
    stream->standing.joined = ++events;
    return &lanes->line[level];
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
    lanes->promised[level] -= stream->standing.promised_in == lanes->round;
    if (is_due_a_turn(lanes, stream))
        stream->standing = (struct gcd_standing){0};
    stream->tenant->lanes[level].held++;
    lanes->busy_count++;
    gcd_busy_lanes++;
    uint64_t now_ns = gcp_now_ns();
    count_busy(stream->tenant, 1, now_ns);
    lane->period = now_ns >> YOUNG_SHIFT;
    count_young(lanes, level, lane, 1);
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
    stream->standing.returned = ++events;
    /* A turn is for a stream that waits for its results, and not for one with a backlog. */
    if (stream->queue && stream->queue->type == GCD_OP_COMMAND)
        stream->standing.weight = TURN_WEIGHT;
    count_young(lanes, level, lane, -1);
    *lane = (struct gcd_lane){0};
    LL_PREPEND(lanes->free[level], lane);
    lanes->busy_count--;
    gcd_busy_lanes--;
    count_busy(stream->tenant, -1, gcp_now_ns());
    lanes->lent[level]--;
    stream->tenant->lanes[level].held--;
    promise(lanes, level);
    if (lanes->rationed[level] || stream->tenant->lanes[level].wanted)
        gcd_notify(worker);
    lanes->rationed[level] = stream->tenant->lanes[level].wanted = false;
    if (was_last_in_the_way && lanes->state == GCD_LANES_BLOCKED)
        drain(worker, 2 * lanes->window_ms);
    else
        call_if_drained(worker);
}
