/* Commands that a client has stored, to be patched and replayed. */
#ifndef GCD_SCOPE_H
#define GCD_SCOPE_H

#include "daemon/front/queue/graph.h"
#include "daemon/front/queue/run.h"

struct gcd_scope {
    struct gcd_object object;
    struct gcd_client *client;
    struct gcd_stream *stream;
    uint32_t count;
    /* Each array has `count` items. The encodings are the scope; the rest is kept for speed. */
    struct gcp_bytes *encodings;
    struct gcd_command **commands; /* NULL where it has to be resolved again. */
    struct gcd_graph **graphs;     /* At the first command of each run of launches. */
    struct gcd_run **runs;         /* Where there is a graph. */
    uint64_t planned_in;           /* The tenant's stay, if those two fit the commands. */
    bool is_resolved;              /* All the commands are there, and valid. */
    uint64_t bytes;                /* What it counts as against its client's limit. */
    struct gcd_scope *prev, *next;
};

extern const struct gcd_class gcd_scope_class;

int gcd_scope_new(struct gcd_stream *stream, gcp_list commands, struct gcd_scope **out,
                  struct gcp_error *error);

/* Adds its commands to its stream, which is not released. */
void gcd_scope_replay(struct gcd_scope *scope, gcp_list patches);

/* Drops what the client's scopes hold of an object whose handle has gone. */
void gcd_scopes_forget(struct gcd_client *client, const void *object);

#endif
