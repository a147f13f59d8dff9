/* A worker: the process that owns a context on one device, and runs what the front has validated.
 */
#ifndef GCD_WORKER_PROCESS_H
#define GCD_WORKER_PROCESS_H

#include <stdatomic.h>

#include "daemon/common/link.h"

int gcd_worker_main(void);

/* The rest is shared by the worker's own files. */

extern const struct gcb_backend *gcd_backend;

/*
 * Objects pass between the two threads by way of the front, which C's memory model does not know
 * of. So a thread releases its own word before it tells the front anything, and acquires the
 * other's once it has heard from the front.
 */
extern atomic_bool gcd_submit_told, gcd_service_told;

/* service.c: the thread that answers calls, which may block. */
void *gcd_service_run(void *unused);

/* The rest is on the submit thread. */

/* worker.c. `error` is NULL for a fence. The front gets the reports when they are sent. */
void gcd_report_add(struct gcd_report report, const struct gcp_error *error);
void gcd_reports_send(void);

/* Whether the thread polls while the device works. */
bool gcd_worker_polls(void);

/* Tells the front that the device is unusable, and ends the process. */
_Noreturn void gcd_worker_lose(const struct gcp_error *error);

/* submit.c */
struct gcb_launch gcd_launch_of(const struct gcd_order *order);
void gcd_submit_order(const struct gcd_order *order);

#endif
