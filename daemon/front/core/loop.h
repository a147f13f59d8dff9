/*
 * The front's event loop. Descriptors and timers are libuv's. Rings are polled between its turns
 * for as long as they are busy, and wake it through a doorbell after that.
 */
#ifndef GCD_LOOP_H
#define GCD_LOOP_H

#include <uv.h>

#include "daemon/front/core/object.h"
#include "protocol/ring.h"

/* Runs until no descriptor, timer or child is left. */
void gcd_loop_run(void);

/* `data` becomes the handle's. A new watch looks for nothing yet; NULL if libuv refuses `fd`. */
uv_poll_t *gcd_watch_create(int fd, void *data);
uv_timer_t *gcd_timer_create(void *data);

/* Closes and frees the watch or timer in a variable, if there is one, and clears that. */
#define GCD_HANDLE_CLOSE(variable) (gcd_handle_close((uv_handle_t *)(variable)), (variable) = NULL)
void gcd_handle_close(uv_handle_t *handle);

/* A ring that the front reads. */
struct gcd_source {
    struct gcp_ring ring;
    void (*drain)(void *owner); /* Reads what there is, or stops the source. */
    void *owner;
    bool is_client;
    bool hot;
    uint32_t spin_us, late_spin_us; /* As last stored in the ring's header. */
    uint64_t active_ns;
    struct gcd_source *prev, *next;
};

/* Polls it until it has been quiet for a while. */
void gcd_source_heat(struct gcd_source *source);

/* Neither polls it nor asks for a doorbell, until it is heated again. */
void gcd_source_stop(struct gcd_source *source);

/* Serves the rings, if they have been left for some microseconds. One turn can make many slow
 * system calls, so the callbacks that do so call this between them. Any request or task may run. */
void gcd_loop_glance(void);

/* On all devices. Rings are polled for longer while there are any. */
extern uint32_t gcd_busy_lanes;

/* Whether the loop will come round again without sleeping. */
bool gcd_loop_is_polling(void);

/* Makes the task ready once descriptors, timers and rings have had a turn. */
void gcd_loop_defer(struct gcd_task *task);

/* Notified on each turn of the loop: every 20 us while it polls, and before it sleeps. */
extern struct gcd_object gcd_turn;

#endif
