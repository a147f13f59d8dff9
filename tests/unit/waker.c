/* The front's wakes arrive, whether it makes them itself or leaves them to its thread. */
#include "daemon/front/core/waker.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/front/core/object.h"
#include "daemon/front/core/options.h"
#include "protocol/system.h"
#include "tests/support/check.h"

#define CROWD 20

struct gcd_options gcd_options;

static uint32_t word, others;
static _Atomic pid_t sleeper;
static atomic_bool has_woken;

static void *sleep_on_word(void *unused)
{
    sleeper = gettid();
    gcp_futex_wait(&word, 0, (uint64_t)PATIENCE_MS * 2000000);
    has_woken = true;
    return unused;
}

static long status_number(pid_t thread, const char *field, bool as_letter)
{
    char path[64], line[256];
    long number = 0;

    snprintf(path, sizeof path, "/proc/self/task/%d/status", thread);
    FILE *file = fopen(path, "re");
    require(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0)
            number = as_letter ? line[strlen(field)] : strtol(line + strlen(field), NULL, 10);
    fclose(file);
    return number;
}

static long thread_count(void)
{
    return status_number(gettid(), "Threads:\t", false);
}

/* Many steps end at once, and then `last`. */
static void wake_after_a_crowd(const uint32_t *last)
{
    for (int i = 0; i < 100 * CROWD; i++) {
        gcd_wake(&others);
        if (i % CROWD == 0)
            gcd_tasks_run();
    }
    gcd_wake(last);
    gcd_tasks_run();
}

static void assert_wakes(void)
{
    pthread_t thread;

    sleeper = 0;
    has_woken = false;
    require(pthread_create(&thread, NULL, sleep_on_word, NULL) == 0);
    assert_eventually(sleeper && status_number(sleeper, "State:\t", true) == 'S');
    sleep_ms(MOMENT_MS);
    assert_false(has_woken);
    wake_after_a_crowd(&word);
    assert_eventually(has_woken);
    pthread_join(thread, NULL);
}

static void with_few_cores_the_front_wakes_by_itself(void **state)
{
    long before = thread_count();

    (void)state;
    gcd_options = (struct gcd_options){.poll_us = 2000, .cores = 4};
    assert_wakes();
    assert_eventually(thread_count() <= before + UNDER_TSAN);
}

static void with_many_a_thread_does_also_after_it_has_slept(void **state)
{
    long before = thread_count();

    (void)state;
    gcd_options.cores = 16;
    assert_eventually((wake_after_a_crowd(&others), thread_count() > before));
    for (int round = 0; round < 3; round++)
        assert_wakes();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_few_cores_the_front_wakes_by_itself),
        cmocka_unit_test(with_many_a_thread_does_also_after_it_has_slept),
    };

    return cmocka_run_group_tests_name("waker", tests, NULL, NULL);
}
