/* What the frames of a learning program share: keys, lore, plan and weights. Thread-safe. */
#ifndef SPW_LEARN_LEARNER_H
#define SPW_LEARN_LEARNER_H

#include "learn/blueprint.h"
#include "pool/pool.h"

/* What the pool's reports list a program's blocks under. */
enum spw_purpose {
    SPW_FOR_BUFFER,
    SPW_FOR_UNPLANNED,
    SPW_FOR_OUTPUT,
    SPW_FOR_CONST,
    SPW_FOR_STATE,
    SPW_FOR_CALLER,
    SPW_PURPOSES
};

enum spw_loading { SPW_UNLOADED, SPW_SEEKING_ROOM, SPW_LOADING, SPW_LOADED };

/* Once it is loaded it never changes. */
struct spw_const {
    enum spw_loading loading;
    uint64_t size_bytes;
    struct spw_share *share; /* NULL if it is empty */
    struct spw_fence uploaded;
};

/* Of the buffers that frames return when their iterations end. */
struct spw_rota {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spw_tree line; /* of the frames that wait for one, by arrival */
    uint64_t arrivals, holder_count;
};

struct spw_learner {
    /* Fixed once it is open. */
    struct spw_pool *pool;
    uint32_t holders[SPW_PURPOSES];
    enum spw_layout_algorithm algorithm;
    bool keeps_buffers, manages_outputs, zeroes, checks;
    pthread_t thread;
    bool has_thread;

    /* These let an iteration that goes by the plan do without the lock. */
    _Atomic uint64_t edition; /* rises with each new plan, and when that is frozen */
    _Atomic uint64_t iterations, all_filled_at;
    _Atomic uint64_t lore_version, review_at; /* as the latest study left them */
    _Atomic uint64_t overflows, unbuffered_iterations;
    struct spw_rota rota;
    uint32_t is_closing;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spw_graph *keys; /* the program's */
    struct spw_lore lore;
    struct spw_blueprint *blueprint;
    uint64_t settled_version; /* of the lore, that planning has done its best with */
    uint64_t plan_count;
    bool is_planning, is_frozen;
    unsigned freezers;
    int failure; /* of the latest planning */
    char failure_text[SPW_MESSAGE_BYTES];
    SPW_ARRAY(struct spw_const) consts; /* by tensor */
};

/* Learns from the graph's steps, if any. From then on only the learner may touch the graph. */
int spw_learner_open(struct spw_graph *keys, struct spw_pool *pool,
                     const struct spw_settings *settings, struct spw_learner **learner);

/* No frame may be open. */
void spw_learner_close(struct spw_learner *learner);

struct spw_learned_key {
    uint32_t tensor;
    enum spw_tensor_kind kind;
    const char *name; /* lasts as long as the graph */
};

/* A new name is added, with this kind. */
int spw_learner_find_key(struct spw_learner *learner, const char *name, uint32_t kind,
                         struct spw_learned_key *key);
int spw_learner_describe_key(struct spw_learner *learner, spw_tensor tensor,
                             struct spw_learned_key *key);

/* Notes a size of a state tensor, and gives the largest so far. */
uint64_t spw_learner_note_state(struct spw_learner *learner, uint32_t tensor, uint64_t size_bytes);

/* `is_full` says that it filled every slot of its plan. A failure only means less is learned. */
void spw_learner_study(struct spw_learner *learner, const struct spw_episode *episode,
                       const struct spw_blueprint *plan, bool departed, bool is_full);

int spw_learner_write_trace(struct spw_learner *learner, const char *path);
void spw_learner_add_stats(struct spw_learner *learner, spw_stats *stats);

#endif
