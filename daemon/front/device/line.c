/* Keeps free lanes for those in line, paces that, and counts turns. */
#include "daemon/front/device/line.h"

#include "daemon/front/core/options.h"
#include "daemon/front/queue/stream.h"

/* With a line, short work is bound by the caches: launching a graph that has left them costs the
 * driver over twice as much. So no more take turns at once than keep the device busy, and each has
 * several steps. The line moves now and then in any case. */
#define ENOUGH_LANES 44
#define TURN_WEIGHT 24 /* A launch and its mark weigh 2. */
#define LINE_STEP_NS 50000
#define YOUNG_SHIFT 20 /* A period is about a millisecond. */

static uint64_t events; /* Puts in order when streams have lined up, and given back lanes. */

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
void gcd_line_move(struct gcd_lanes *lanes, int level)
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
        gcd_line_move(lanes, level);
    }
}

void gcd_line_init(struct gcd_lanes *lanes)
{
    lanes->hand_on = (struct gcd_task){.run = hand_on, .owner = lanes};
    hand_on(lanes);
}

void gcd_line_stop(struct gcd_lanes *lanes)
{
    gcd_task_cancel(&lanes->hand_on);
    for (int level = 0; level < GCD_PRIORITIES; level++)
        gcd_notify(&lanes->line[level]);
}

/* Whether its next lane begins a turn. It does too for one that would be first by now, had it lined
 * up when it gave back its last. */
static bool is_due_a_turn(const struct gcd_lanes *lanes, const struct gcd_stream *stream)
{
    const struct gcd_task *first = lanes->line[stream->priority + 1].waiters;
    return !first || stream->standing.promised_in == lanes->round ||
           stream->standing.returned < ((const struct gcd_stream *)first->owner)->standing.joined;
}

struct gcd_object *gcd_line_obstacle(struct gcd_lanes *lanes, struct gcd_stream *stream)
{
    int level = stream->priority + 1;
    bool has_turn = stream->standing.weight < TURN_WEIGHT || is_due_a_turn(lanes, stream);
    if (stream->standing.promised_in == lanes->round ||
        (has_turn &&
         unpromised(lanes, level) > (lanes->line[level].waiters ? GCD_RESERVED_LANES : 0)))
        return NULL;
    stream->standing.joined = ++events;
    return &lanes->line[level];
}

void gcd_line_note_taken(struct gcd_lanes *lanes, struct gcd_stream *stream, struct gcd_lane *lane,
                         uint64_t now_ns)
{
    int level = stream->priority + 1;
    lanes->promised[level] -= stream->standing.promised_in == lanes->round;
    if (is_due_a_turn(lanes, stream))
        stream->standing = (struct gcd_standing){0};
    lane->period = now_ns >> YOUNG_SHIFT;
    count_young(lanes, level, lane, 1);
}

void gcd_line_note_returned(struct gcd_lanes *lanes, struct gcd_stream *stream)
{
    stream->standing.returned = ++events;
    /* A turn is for a stream that waits for its results, and not for one with a backlog. */
    if (stream->queue && stream->queue->type == GCD_OP_COMMAND)
        stream->standing.weight = TURN_WEIGHT;
    count_young(lanes, stream->priority + 1, stream->lane, -1);
}
