/* The worker's fences, over a back end that does only what a case tells it to. */
#include "daemon/worker/fences.h"

#include "daemon/worker/worker.h"
#include "protocol/page.h"
#include "tests/support/check.h"

#define LANE 5

static struct gcp_slot slot;
static _Atomic uint32_t count;
static uint32_t fences_queued, reports_sent;
static struct gcd_report reports[8];
static size_t report_count;
static bool polls;

static int queue_fence(struct gcb_lane *lane, uint64_t *word, uint64_t value,
                       struct gcp_error *error)
{
    (void)lane, (void)word, (void)value, (void)error;
    fences_queued++;
    return 0;
}

const struct gcb_backend *gcd_backend = &(struct gcb_backend){.fence = queue_fence};

bool gcd_worker_polls(void)
{
    return polls;
}

void gcd_report_add(struct gcd_report report, const struct gcp_error *error)
{
    require(!error && report_count < COUNT_OF(reports));
    reports[report_count++] = report;
}

void gcd_reports_send(void)
{
    reports_sent = (uint32_t)report_count;
}

static int reset(void **state)
{
    (void)state;
    slot.fence = 0;
    slot.status = 0;
    count = 0;
    fences_queued = reports_sent = 0;
    report_count = 0;
    polls = true;
    return 0;
}

static void add_graph(uint32_t value)
{
    gcd_fences_note_work(LANE, (struct gcb_signal){&count, value});
}

static void add_launch(void)
{
    gcd_fences_note_work(LANE, (struct gcb_signal){0});
}

static uint64_t value_of(uint32_t number)
{
    return gcp_fence_value(number, 100 + number);
}

static void add_fence(uint32_t number, bool is_polled)
{
    struct gcd_order order = {
        .lane = LANE, .slot = (uintptr_t)&slot, .fence = {value_of(number), is_polled}};
    assert_int_equal(gcd_fences_add(NULL, &order, NULL), 0);
}

static void a_signal_stands_for_the_devices_fence_even_as_it_wraps(void **state)
{
    (void)state;
    count = UINT32_MAX;
    add_graph(1);
    add_fence(1, false);
    assert_false(gcd_fences_collect());
    count = 0;
    assert_false(gcd_fences_collect());
    assert_int_equal(slot.fence, 0);

    count = 1;
    slot.status = 7;
    assert_true(gcd_fences_collect());
    assert_int_equal(slot.fence, value_of(1));
    assert_int_equal(fences_queued, 0);
    assert_int_equal(reports_sent, 1);
    assert_true(reports[0].lane == LANE && reports[0].number == 1 && reports[0].has_status);
    assert_false(gcd_fences_are_open());
}

static void it_covers_no_later_work_and_never_lowers_a_later_fence(void **state)
{
    (void)state;
    add_graph(1);
    add_fence(1, false);
    add_launch();
    add_fence(2, false);
    assert_int_equal(fences_queued, 1);

    count = 1;
    slot.fence = value_of(2);
    assert_true(gcd_fences_collect());
    assert_int_equal(slot.fence, value_of(2));
    assert_int_equal(reports_sent, 2);
    assert_true(reports[0].number == 1 && reports[1].number == 2 && !reports[1].has_status);
}

static void later_work_finds_the_fence_before_it_written(void **state)
{
    (void)state;
    add_graph(1);
    add_fence(1, false);
    assert_int_equal(gcd_fences_make_way(LANE, NULL), 0);
    assert_int_equal(gcd_fences_make_way(LANE, NULL), 0);
    assert_int_equal(fences_queued, 1);
    count = 1;
    slot.fence = value_of(1);
    assert_true(gcd_fences_collect());

    add_graph(2);
    add_fence(2, false);
    count = 2;
    assert_int_equal(gcd_fences_make_way(LANE, NULL), 0);
    assert_int_equal(slot.fence, value_of(2));
    assert_int_equal(fences_queued, 1);
    assert_true(gcd_fences_collect());
}

static void a_worker_that_naps_leaves_fences_to_the_device(void **state)
{
    (void)state;
    polls = false;
    add_graph(1);
    add_fence(1, true);
    assert_int_equal(fences_queued, 1);
    count = 1;
    assert_false(gcd_fences_poll(1));
    slot.fence = value_of(1);
    assert_true(gcd_fences_poll(2));
    assert_int_equal(reports_sent, 1);
}

static void a_lone_polling_client_has_its_fence_before_the_front_does(void **state)
{
    (void)state;
    add_graph(1);
    add_fence(1, true);
    assert_false(gcd_fences_poll(1000));
    count = 1;
    assert_true(gcd_fences_poll(50000));
    assert_int_equal(slot.fence, value_of(1));
    assert_int_equal(reports_sent, 0);
    assert_true(gcd_fences_poll(60000));
    assert_int_equal(reports_sent, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_signal_stands_for_the_devices_fence_even_as_it_wraps, reset),
        cmocka_unit_test_setup(it_covers_no_later_work_and_never_lowers_a_later_fence, reset),
        cmocka_unit_test_setup(later_work_finds_the_fence_before_it_written, reset),
        cmocka_unit_test_setup(a_worker_that_naps_leaves_fences_to_the_device, reset),
        cmocka_unit_test_setup(a_lone_polling_client_has_its_fence_before_the_front_does, reset),
    };

    return cmocka_run_group_tests_name("fences", tests, NULL, NULL);
}
