/* The ops of a stream that the worker has, and the fences that bring them back. */
#ifndef GCD_FLIGHT_H
#define GCD_FLIGHT_H

#include "daemon/front/queue/stream.h"

/* The weight that a stream may have in flight: far below where a driver's launch call blocks. */
#define GCD_WINDOW 128

/* Whether a stream that has been brought may send more work now. If not, it will be dispatched
 * again when it may. */
bool gcd_flight_admit(struct gcd_stream *stream);

/* Whether nothing is in flight. If something is, the stream will be dispatched again as it lands.
 */
bool gcd_flight_drain(struct gcd_stream *stream);

/* An order on the stream's lane, for the op that is added next. Follows gcd_flight_admit(). */
struct gcd_order *gcd_flight_order(struct gcd_stream *stream, enum gcd_order_type type,
                                   uint32_t param_bytes);

/* Takes an op that is on no list. Its weight is 1, except that the first op of a scope's graph
 * has the weight of all. */
void gcd_flight_add(struct gcd_stream *stream, struct gcd_op *op, uint8_t weight);

/* Takes a mark or record, and sends the fence that it stands for. */
void gcd_flight_add_fence(struct gcd_stream *stream, struct gcd_op *op);

/* The worker's reports. The first returns false if no such fence is due. */
bool gcd_flight_land(struct gcd_stream *stream, const struct gcd_report *report);
void gcd_flight_fail(struct gcd_stream *stream, const struct gcp_error *error);

/* For a worker that has gone. The first unfolds all, and lands what the device had finished. The
 * second fails the rest, or puts it back in the queue if nothing in the `taken` bytes of orders
 * changes memory. */
void gcd_flight_salvage(struct gcd_stream *stream);
void gcd_flight_abandon(struct gcd_stream *stream, uint64_t taken, struct gcd_failure *failure);

/* The stream's task that fences work once no more seems to be coming. */
void gcd_flight_linger(void *owner);

#endif
