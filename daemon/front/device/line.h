/* The streams that wait for a lane of their priority. Only lanes.c calls these. */
#ifndef GCD_LINE_H
#define GCD_LINE_H

#include "daemon/front/device/lanes.h"

/* Of each priority, for tenants that have none, and for the line. */
#define GCD_RESERVED_LANES 32

void gcd_line_init(struct gcd_lanes *lanes);
void gcd_line_stop(struct gcd_lanes *lanes);

/* NULL if a stream that has no lane may take one, and otherwise the line, to park it on. */
struct gcd_object *gcd_line_obstacle(struct gcd_lanes *lanes, struct gcd_stream *stream);

void gcd_line_note_taken(struct gcd_lanes *lanes, struct gcd_stream *stream, struct gcd_lane *lane,
                         uint64_t now_ns);

/* While the stream still has its lane. */
void gcd_line_note_returned(struct gcd_lanes *lanes, struct gcd_stream *stream);

/* A lane has become free. */
void gcd_line_move(struct gcd_lanes *lanes, int level);

#endif
