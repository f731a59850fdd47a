/* A script is one recorded iteration, as a graph that can be planned. It never changes. */
#ifndef SPW_RECORD_SCRIPT_H
#define SPW_RECORD_SCRIPT_H

#include "record/journal.h"

/*
 * The graph's tensors are the births in order, then the const and state tensors. A birth is an
 * output there if its bytes must outlast its last use. Any other is a temp, inputs too, since their
 * contents are not known before their step.
 */
struct spw_script {
    struct spw_graph graph;
    uint32_t birth_count, key_count;
    SPW_ARRAY(struct spw_body) bodies; /* by tensor, as recorded */
    uint32_t *lasting;                 /* by key: its tensor, or SPW_NONE */
    bool *survives;                    /* by use: the plan still has the bytes after it */
    uint64_t late_reads;               /* the journal's */
};

/*
 * From a journal whose iteration has ended, and its steps' times. Unless `earlier` is NULL, no size
 * is less than in that, and one that has grown gets room to grow on.
 */
int spw_script_write(const struct spw_journal *journal, const uint64_t *step_ns,
                     const struct spw_script *earlier, struct spw_script **script);
void spw_script_free(struct spw_script *script);

/* The tensor of an origin, or SPW_NONE. */
uint32_t spw_script_tensor(const struct spw_script *script, uint32_t origin);

/*
 * Whether the const and state tensors are those that it expects, so that an iteration can try it.
 */
bool spw_script_fits(const struct spw_script *script, const struct spw_journal *journal);

enum spw_verdict { SPW_FOLLOWS, SPW_OUTGROWS, SPW_DEPARTS };

/* Whether the step that is drafted can take the place of the script's next. */
enum spw_verdict spw_script_judge(const struct spw_script *script,
                                  const struct spw_journal *journal);

/* The open step has followed it, and is over. Marks the births whose bytes go with that. */
void spw_script_expire(const struct spw_script *script, struct spw_journal *journal);

/* Fills an empty graph for a trace, in which inputs are inputs. `step_ns` may be NULL. */
int spw_script_publish(const struct spw_script *script, const uint64_t *step_ns,
                       struct spw_graph *graph);

#endif
