/* What is found out about a function, and where its clone's checks go. In the order of use. */
#ifndef GCB_PTX_PLAN_H
#define GCB_PTX_PLAN_H

#include "backends/cuda/ptx/read.h"

/* The cost of the turns that a thread's loops take between two polls, in instructions. */
#define PTX_POLL_BUDGET 32768
#define PTX_MAX_GUESSES 6 /* Bindings to try, for an address that may have come from several. */

/* Accesses at constant offsets from one register, which one test covers. */
struct ptx_group {
    struct ptx_access *accesses, **accesses_end;
    const struct ptx_access *anchor; /* If this one is aligned, they all are. */
    int64_t low, high;               /* The bytes that they span, from the register. */
    struct ptx_value value;          /* The register's. */
    /* If set, the register is `value.root` + `index` * `scale` + `bias`. Only a binding has a
     * scale. */
    const struct ptx_operand *index;

    uint32_t scale;
    int64_t bias;
    bool is_proved; /* The copy of its loop need not test it. */
    struct ptx_group *next;
};

/* One branch to cold code, which looks at each access exactly, and comes back if all are legal. */
struct ptx_check {
    struct ptx_group *groups, **groups_end;
    uint32_t group_count;
    uint32_t poll_cost;                 /* If not 0, it also counts a turn of a loop. */
    struct ptx_instruction *last_moved; /* The last instruction that is computed for it. */
    const struct ptx_block *block;      /* Where it is. */
    const struct ptx_operand
        *members;  /* If set, it only polls, if one of these lanes is missing. */
    bool is_entry; /* It also sees whether the kernel should start. */
    bool needs_whole_warp;
    struct ptx_check *next; /* At the same place; it needs what this one lets be loaded. */
};

/* A loop whose turns can be counted on entry. */
struct ptx_loop {
    struct ptx_instruction *first, *end;
    const struct ptx_instruction *test; /* The comparison that its branch back follows. */
    uint32_t counter;                   /* Which of that's operands steps. */
};

/* Where a register that is read in such a loop has its value from. */
struct ptx_source {
    enum ptx_motion motion;
    struct ptx_instruction *writer; /* NULL if it is outside the loop. */
    bool is_carried;                /* From the turn before. */
};

/* flow.c: blocks, dominators, and where registers are written. */
void ptx_find_flow(struct ptx_job *job, struct ptx_function *function);
bool ptx_dominates(const struct ptx_block *above, const struct ptx_block *below);
/* The nearest branch that can skip a side block, for a thread that has come from a block of its
 * run, or NULL. The next nearest is that over the branch's own block. */
const struct ptx_instruction *ptx_branch_over(const struct ptx_block *block,
                                              const struct ptx_block *from);
/* Whether a loop is entered only by falling into it, so that what stands above it runs first. */
bool ptx_is_fallen_into(const struct ptx_block *head);
/* The register that a token names, or NULL. */
struct ptx_symbol *ptx_register_at(const struct ptx_token *token);

/* values.c and arithmetic.c: what each register can hold. */
void ptx_find_values(const struct ptx_function *function);
/* The register that an instruction writes, if it writes one whole register and no other. */
struct ptx_symbol *ptx_result_of(const struct ptx_instruction *instruction);
/* The value that it writes there, from its operands' present values. */
struct ptx_value ptx_evaluate(const struct ptx_function *function,
                              const struct ptx_instruction *instruction);
/* The value of an operand of `bits` bits; of an address, without its constant offset. */
struct ptx_value ptx_value_of(const struct ptx_operand *operand, uint32_t bits);
struct ptx_value ptx_join(struct ptx_value a, struct ptx_value b);
/* A parameter of a device function is in local memory once its address is taken. */
enum ptx_space ptx_home_of(const struct ptx_symbol *variable);
bool ptx_is_read_only(const struct ptx_symbol *variable);

/* loops.c: which loops poll. */
void ptx_find_polls(struct ptx_job *job, const struct ptx_function *function);

/* fusion.c: which products are fused into sums. */
void ptx_find_products(const struct ptx_function *function);
/* Whether it is a sum whose rounding the PTX leaves open. */
bool ptx_is_loose_sum(const struct ptx_instruction *instruction);

/* groups.c */

/* Whether an access is inside one variable, and aligned, whatever happens. */
bool ptx_is_safe(const struct ptx_access *access);
/* The group of a check that an access can join, or NULL. */
struct ptx_group *ptx_find_group(const struct ptx_check *check, const struct ptx_access *access);
/* `place` is where the check is. Each register's `last_writer` must be as at the access. */
void ptx_add_access(struct ptx_job *job, struct ptx_check *check, struct ptx_access *access,
                    const struct ptx_instruction *place);
/* Whether a register has one writer, which comes before every reader. */
bool ptx_is_written_once(const struct ptx_symbol *symbol);

/* plan.c */
void ptx_plan_checks(struct ptx_job *job, const struct ptx_function *function);

/* shuffles.c */
void ptx_plan_shuffles(struct ptx_job *job, const struct ptx_function *function);

/* entry.c */
void ptx_plan_entry(struct ptx_job *job, struct ptx_function *kernel);

/* Whether a wait at its start comes before all that it reads. A load of memory that is taken for
 * constant may be issued earlier, or be served from a cache that the wait does not clear. */
bool ptx_can_start_early(const struct ptx_function *kernel);

/* counted.c */

/* NULL unless the block heads such a loop, and a copy would save something. The rest are for the
 * loop that this last gave. */
struct ptx_loop *ptx_count_loop(struct ptx_job *job, const struct ptx_block *head);
struct ptx_source ptx_source_of(const struct ptx_loop *loop, const struct ptx_instruction *reader,
                                const struct ptx_symbol *symbol);
/* The operand that an instruction copies or adds something fixed to, or 0. */
uint32_t ptx_counted_operand(const struct ptx_loop *loop, const struct ptx_instruction *link);
/* Whether an instruction whose result steps makes 64 bits of its first operand's 32. */
bool ptx_widens(const struct ptx_instruction *instruction);

#endif
