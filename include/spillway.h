/*
 * Spillway: tensors across GPU memory, pinned host memory and NVMe.
 *
 * Declare one iteration as a program, plan it once, then replay it through a frame:
 *
 *     spw_frame_begin(frame);
 *     for (size_t i = 0; i < layers; i++) {
 *         spw_step_begin(frame, timeout_ns);
 *         launch(spw_tensor_data(frame, weight[i]), spw_tensor_data(frame, hidden), stream);
 *         spw_step_end(frame);
 *     }
 *     spw_frame_end(frame, timeout_ns);
 *
 * Where sizes are not known ahead, let a program learn them: see spw_program_learn(), or
 * spw_program_record() if it must swap. Memory that follows no plan comes from a pool, and bytes
 * that may be wanted again go into a cache.
 *
 * Errors. A call that returns int gives 0 or a negative errno, and spw_last_error() explains it.
 * Besides what the system reports (-ENOMEM, -ENOSPC, -EIO and so on):
 *
 *     -EINVAL     a wrong argument, bad input, or a call out of order
 *     -E2BIG      it can never fit these sizes
 *     -EAGAIN     it would fit once something else is closed
 *     -ETIMEDOUT  the timeout passed, and any stalled drive is named; the call can be repeated
 *     -EBADMSG    bytes read from disk failed their checksum
 *     -ESTALE     a file of weights has changed since they were opened
 *     -ENODATA    the tensor has no contents yet
 *     -EFAULT     the option `program.check` found tensors at fault, or a plan failed its proof
 *     -ENOTSUP    a fallback was needed and the option `strict` is set
 *     -ENODEV     the device is unusable or has failed
 *     -ECHILD     the object belongs to the process that this one was forked from
 *
 * Ownership. Unless a call says otherwise, it copies what it is given and keeps no pointer.
 * Destroying or closing NULL does nothing. Objects may be closed in any order.
 *
 * Stalls. Memory is never given back while the kernel may still write to it, so closing and
 * destroying wait for I/O that has started, however long. spw_manager_drain() tells when they will
 * not. Opening and planning take no timeout either, and wait for a drive that they use.
 *
 * Structs. Set `struct_size` to the sizeof of each struct that has it, also of one that a call
 * fills in. Those only grow at the end, and the others never change. Zero means the default. A
 * flag or value that the library does not know gives -EINVAL, and so does such a field unless it
 * is zero. Where a call fills one in, it gives zero.
 *
 * Lists. An `index` counts from 0. Describing or naming one past the last gives -ENOENT.
 */
#ifndef SPILLWAY_H
#define SPILLWAY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* This header's release; spw_version() gives the library's. */
#define SPW_VERSION "1.0.0"

/* A timeout that never passes. A timeout of 0 never waits. */
#define SPW_FOREVER UINT64_MAX

/* Tensors are loaded, written and read in multiples of this, except at their end. */
#define SPW_IO_UNIT_BYTES 65536

typedef struct spw_options spw_options;
typedef struct spw_manager spw_manager;
typedef struct spw_pool spw_pool;
typedef struct spw_program spw_program;
typedef struct spw_frame spw_frame;
typedef struct spw_output spw_output;
typedef struct spw_weights spw_weights;
typedef struct spw_cache spw_cache;
typedef struct spw_layout spw_layout;
typedef struct spw_stats spw_stats;

/* Names a tensor of one program. Never 0. Any other program refuses it. */
typedef uint64_t spw_tensor;

const char *spw_version(void);

/* Why this thread's latest failed call failed. Valid until its next call. */
const char *spw_last_error(void);

/* ---- Options. One thread at a time may change a set; any number may read it. ---- */

int spw_options_create(spw_options **options);
void spw_options_destroy(spw_options *options);

/* Sets a key such as "host.size". A failure leaves the set as it was, here and in both readers. */
int spw_options_set(spw_options *options, const char *key, const char *value);

/* Sets every key that an INI file holds. */
int spw_options_read_file(spw_options *options, const char *path);

/* Sets every key that has a variable such as SPILLWAY_HOST_SIZE. */
int spw_options_read_environment(spw_options *options);

/* The key's value as it was set, or else its default. Valid until the set changes. */
int spw_options_get(const spw_options *options, const char *key, const char **value);

/* The strings are static. */
struct spw_option_info {
    uint64_t struct_size;
    const char *key;
    const char *values;        /* as for a usage line, such as "SIZE" or "auto|lru" */
    const char *default_value; /* empty if there is none */
    const char *help;
};

int spw_options_describe(size_t index, struct spw_option_info *info);

/*
 * Has a manager opened with these options report each fallback, with its cause and remedy, and
 * its pools their memory and leak reports. `log` runs on the thread whose call it concerns, or for
 * a drive that is retired on an I/O thread, where it must not wait for Spillway.
 * `context` must outlive the manager and all that was made from it.
 */
void spw_options_set_log(spw_options *options, void (*log)(void *context, const char *message),
                         void *context);

/* ---- The manager owns the three tiers. It is thread-safe, except for closing. ---- */

enum spw_tier {
    SPW_TIER_DEVICE = 0,
    SPW_TIER_HOST = 1,
    SPW_TIER_DISK = 2,
    SPW_TIER_CALLER = 3 /* no tier, but the caller's own memory, which copies touch */
};

/* Maps, locks and registers the host arena, and opens the device and the spill file. */
int spw_manager_open(const spw_options *options, spw_manager **manager);
void spw_manager_close(spw_manager *manager);

/*
 * Waits until nothing is being copied, or is about to be for a step that has ended. After that,
 * and until more work is given, closing anything waits for no copy. A frame with lent state must
 * have been flushed first.
 */
int spw_manager_drain(spw_manager *manager, uint64_t timeout_ns);

/* ---- Pools serve blocks of unknown lifetime. They are thread-safe, except for closing. ---- */

/* Opens one on the device or the host. The "pool." keys come from `options`, or the manager's. */
int spw_pool_open(spw_manager *manager, enum spw_tier tier, const spw_options *options,
                  spw_pool **pool);

/* Always closes it. Gives -EBUSY, with a leak report as the message, if blocks were not freed. */
int spw_pool_close(spw_pool *pool);

struct spw_allocation {
    uint64_t struct_size;
    uint64_t alignment_bytes; /* any power of two; never less than 256 is given */
    uint64_t timeout_ns;      /* how long to wait for a free, first come first served */
    /*
     * A cudaStream_t, if all use of the block will be ordered after the work now on that stream.
     * It may then get one that was just freed there. Name the default one as cudaStreamLegacy.
     */
    void *stream;
    uint64_t holder; /* from spw_pool_add_holder() */
};

/*
 * `allocation` may be NULL. A size of 0 gives NULL, and so does a failure: -E2BIG at once if the
 * pool could never hold the block, -ETIMEDOUT if it stayed full, and -ENOMEM if the GPU did.
 */
int spw_pool_allocate(spw_pool *pool, uint64_t size_bytes, const struct spw_allocation *allocation,
                      void **block);

/* Any thread may free a block. NULL does nothing; a double or foreign free gives -EINVAL. */
int spw_pool_free(spw_pool *pool, void *block);

/*
 * Frees a block that work queued on `stream` may still use. Until that is done, only allocations
 * on the same stream can get it. After a failure the block is still the caller's.
 */
int spw_pool_free_after(spw_pool *pool, void *block, void *stream);

/* What was asked for, which is all that may be used, and what it takes. Either may be NULL. */
int spw_pool_block_size(spw_pool *pool, const void *block, uint64_t *requested_bytes,
                        uint64_t *allocated_bytes);

/* A number under which reports list blocks. The same name gives the same one, for up to 1000. */
int spw_pool_add_holder(spw_pool *pool, const char *name, uint64_t *holder);

enum spw_region_event { SPW_REGION_TAKEN = 0, SPW_REGION_LEAVING = 1 };

/*
 * Calls `visit` for each region that the pool has, for each later one before it is used, and for
 * each before it leaves or the pool closes. Calls come one at a time, on any thread that uses the
 * manager, and must not call Spillway. A negative errno refuses a taken region, and fails the
 * call that brought it.
 */
int spw_pool_add_visitor(spw_pool *pool,
                         int (*visit)(void *context, enum spw_region_event event, void *start,
                                      uint64_t size_bytes),
                         void *context);

/* Empties the threads' caches, and gives idle regions back to the tier. */
int spw_pool_trim(spw_pool *pool);

/* ---- Programs. One thread declares and plans; after that a program is thread-safe. ---- */

enum spw_tensor_kind {
    SPW_TENSOR_TEMP = 0,   /* born at its first write, dead after its last use */
    SPW_TENSOR_INPUT = 1,  /* comes from the caller's memory, anew for each iteration */
    SPW_TENSOR_OUTPUT = 2, /* like a temp, but can be read once the iteration has ended */
    SPW_TENSOR_CONST = 3,  /* weights: loaded once, never written, shared by all frames */
    SPW_TENSOR_STATE = 4   /* written, and kept between iterations; each frame has its own */
};

struct spw_tensor_info {
    uint64_t struct_size;
    const char *name; /* unique; UTF-8 without white space, ',', '=' or '#' */
    uint64_t size_bytes;
    uint32_t kind;              /* enum spw_tensor_kind; a view has its source's */
    uint32_t alignment_bytes;   /* a power of two up to 4096; never less than 256 is given */
    spw_tensor view_of;         /* makes it a view: part of that tensor, with no storage... */
    uint64_t view_offset_bytes; /* ...that starts here, and is only as aligned as this is */
};

/* A tensor updated in place is in both lists. A write without a read replaces it whole. */
struct spw_step_info {
    uint64_t struct_size;
    const char *name;
    uint64_t duration_ns; /* an estimate, which affects speed and never correctness */
    const spw_tensor *reads;
    uint64_t read_count;
    const spw_tensor *writes;
    uint64_t write_count;
};

int spw_program_create(spw_program **program);

/* Creates a program from a trace file. */
int spw_program_read_trace(const char *path, spw_program **program);

/*
 * Saves what was declared or recorded as a trace, without placements. The file is replaced whole
 * or not at all.
 */
int spw_program_write_trace(spw_program *program, const char *path);

/* Gives back what the program reserved. */
void spw_program_destroy(spw_program *program);

int spw_program_add_tensor(spw_program *program, const struct spw_tensor_info *info,
                           spw_tensor *tensor);

/* Steps run in the order in which they are added. */
int spw_program_add_step(spw_program *program, const struct spw_step_info *info);

/*
 * The pointers in `info` are valid until the program is added to or destroyed. These two and the
 * next are not for a program that learns or records: save that as a trace, and read it back.
 */
int spw_program_describe_tensor(const spw_program *program, size_t index,
                                struct spw_tensor_info *info, spw_tensor *tensor);
int spw_program_describe_step(const spw_program *program, size_t index, struct spw_step_info *info);

/* The index that spw_program_describe_tensor() knows `tensor` by. */
int spw_program_tensor_index(const spw_program *program, spw_tensor tensor, size_t *index);

enum spw_residence {
    SPW_RESIDENCE_AUTO = 0,      /* as the planner sees fit */
    SPW_RESIDENCE_ALWAYS = 1,    /* where steps compute, at one address, for as long as it lives */
    SPW_RESIDENCE_WHILE_USED = 2 /* it leaves whenever the next step does not use it */
};

/*
 * A const or state tensor may be lent: its home is then the caller's memory or a range of the
 * caller's file, at any alignment, and it starts with the bytes that are there.
 */
struct spw_placement {
    uint64_t struct_size;
    uint64_t residence;         /* enum spw_residence */
    void *memory;               /* host memory; only read if the tensor is const */
    const char *path;           /* or else a file, which planning opens... */
    uint64_t file_offset_bytes; /* ...and where in it the tensor starts */
};

/*
 * Before planning: places a tensor that is no view, in place of any earlier placement. What is
 * lent must last, and the caller must not change it: for const from planning until the program
 * and its frames are gone, and for state while a frame is open. Lent state needs
 * `program.max_frames` to be 1, and may overlap nothing else that is lent.
 */
int spw_program_place(spw_program *program, spw_tensor tensor,
                      const struct spw_placement *placement);

/*
 * Fixes every offset and transfer, and reserves the memory and disk space that they need.
 * The "program." keys come from `options`, or from the manager's if that is NULL. After a
 * failure the program can be planned again; after success it cannot be changed.
 */
int spw_program_plan(spw_program *program, spw_manager *manager, const spw_options *options);

/*
 * Gives a const tensor of a planned program its contents, whole or in pieces from the start on.
 * Not allowed once a frame has begun an iteration. `data` is host memory; NULL means zeros.
 * After a failure the piece must be given again. A repeated call starts its piece over, so the
 * timeout must cover all of it; that holds for spw_frame_write() and spw_frame_read() too.
 */
int spw_program_load(spw_program *program, spw_tensor tensor, uint64_t offset_bytes,
                     const void *data, uint64_t size_bytes, uint64_t timeout_ns);

/*
 * In place of planning: has the program learn its tensors, sizes and order from the iterations
 * that its frames run with spw_step_use(). All its memory comes from `pool`, and steps compute
 * there. Whatever was declared or read from a trace counts as a first iteration. The "program."
 * keys come from `options`, or from the manager's if that is NULL.
 */
int spw_program_learn(spw_program *program, spw_pool *pool, const spw_options *options);

/*
 * Likewise for a model that does not fit, with one frame at a time. Nothing is declared but const
 * tensors that are lent, such as weights; those are live from the start. It takes budgets as
 * spw_program_plan() does. The first iteration swaps on demand and is recorded; later ones go by a
 * plan that is made in the background, until they depart from it. Pointers are good for one step. A
 * temp that is read later than was recorded gives -ENODATA: run the iteration again.
 */
int spw_program_record(spw_program *program, spw_manager *manager, const spw_options *options);

/*
 * Waits until the plan reflects every iteration that has ended, measurements included. A declared
 * program then adopts it, unless a frame is in an iteration.
 */
int spw_program_await_plan(spw_program *program, uint64_t timeout_ns);

/*
 * Waits likewise, and keeps that plan for good. From its next iteration on, each frame has every
 * planned tensor at one address, so the steps of any later iteration can be captured in a graph.
 */
int spw_program_freeze(spw_program *program, uint64_t timeout_ns);

/* ---- Weights are the tensors of safetensors files. Any number of threads may use them. ---- */

/*
 * Reads and checks the headers of a file, of an index and its shards, or of a folder that has
 * either. Each file takes a descriptor until the weights are closed.
 */
int spw_weights_open(const char *path, spw_weights **weights);
void spw_weights_close(spw_weights *weights);

/* The pointers are valid until the weights are closed. */
struct spw_weight_info {
    uint64_t struct_size;
    const char *name;
    const char *dtype; /* as the file has it, such as "BF16" */
    const uint64_t *shape;
    uint64_t dimension_count;
    uint64_t size_bytes;
    const char *path; /* of its file; absolute */
    uint64_t file_offset_bytes;
};

/* They are listed in the order of the files and their bytes. */
int spw_weights_describe(const spw_weights *weights, size_t index, struct spw_weight_info *info);

/* Gives -ENOENT for an unknown name. */
int spw_weights_find(const spw_weights *weights, const char *name, size_t *index);

/* Copies part of one to host memory, past the page cache. It blocks. */
int spw_weights_read(const spw_weights *weights, size_t index, uint64_t offset_bytes, void *data,
                     uint64_t size_bytes);

/*
 * Adds one to a program as a const tensor, lent from its file. It has the same name, with '%' and
 * what a name cannot hold spelt as in a URL. A placement that lends it no other home leaves it in
 * its file. The weights may be closed afterwards. Once the file differs from what they were opened
 * with, planning and reading give -ESTALE.
 */
int spw_program_add_weight(spw_program *program, const spw_weights *weights, size_t index,
                           spw_tensor *tensor);

/* ---- Frames run a program. One thread at a time uses a frame; frames run side by side. ---- */

/*
 * A planned program has `program.max_frames` frames, and one that learns any number. On a CUDA
 * device all steps must be launched on `stream`, a cudaStream_t that outlives the frame. Elsewhere
 * it is NULL, and a step's work must be finished when the step is ended.
 */
int spw_frame_open(spw_program *program, void *stream, spw_frame **frame);

/*
 * Allowed at any point. Waits for the stream, and for transfers that have started. If state is
 * lent, it abandons and flushes first, and can only log a failure.
 */
void spw_frame_close(spw_frame *frame);

/* Like spw_program_load(), for one of this frame's state tensors, between iterations. */
int spw_frame_write(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, const void *data,
                    uint64_t size_bytes, uint64_t timeout_ns);

/*
 * Copies out the latest contents of a const, state or output tensor, from whichever tier has
 * them. Allowed whenever no step is open, also after a failed write to disk. If the program learns
 * or records, it takes any tensor that is live in this frame; one that learns waits for its own
 * copies from the device to end, even past the timeout.
 */
int spw_frame_read(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes, uint64_t timeout_ns);

/*
 * Between iterations: leaves the latest contents of all lent state in the caller's memory and
 * files, and syncs the files. The caller may read them until the next iteration begins, but not
 * change them. After -ETIMEDOUT the writing goes on, and a repeated call takes it up.
 */
int spw_frame_flush(spw_frame *frame, uint64_t timeout_ns);

/*
 * Says where in host memory an input is for the next iteration. `data` is read at any time from
 * spw_frame_begin() until spw_frame_end() succeeds or the frame is closed.
 */
int spw_frame_set_input(spw_frame *frame, spw_tensor tensor, const void *data);

/* Begins an iteration. Never waits. */
int spw_frame_begin(spw_frame *frame);

/*
 * Waits until the next step's tensors are ready for work on the frame's stream. After any failure
 * the step must not be launched. Calling again keeps waiting, and retries transfers that failed.
 * A step that needs no transfer can be captured in a graph; any other is an error under capture.
 * The former makes no CUDA call, unless it is timed: for an observer, or for a plan that may
 * change.
 */
int spw_step_begin(spw_frame *frame, uint64_t timeout_ns);

enum spw_access {
    SPW_ACCESS_READ = 1,
    SPW_ACCESS_WRITE = 2,    /* without SPW_ACCESS_READ, it replaces the tensor whole */
    SPW_ACCESS_RELEASE = 4,  /* as spw_tensor_release(), once the step has ended */
    SPW_ACCESS_UNMANAGED = 8 /* at a temp's or input's birth: take it from the pool, unplanned */
};

/*
 * A temp or output is born when it is first written, and an input when it is first named. That
 * fixes its size until it is released; later uses may give less. State keeps its bytes if it grows.
 */
struct spw_operand {
    uint64_t struct_size;
    const char *key; /* the tensor's name, or NULL to go by `tensor` */
    uint64_t size_bytes;
    uint32_t kind;   /* enum spw_tensor_kind; a key keeps its kind */
    uint32_t access; /* enum spw_access */
    /* These count only at birth. */
    uint64_t alignment_bytes;
    const void *contents;       /* host memory that an input, const or state tensor starts from */
    const char *view_of;        /* makes it a view of the live tensor with this key... */
    uint64_t view_offset_bytes; /* ...from here on; an in-place result is a view that is written */
    /* The call sets these. */
    spw_tensor tensor;
    void *data; /* as from spw_tensor_data() */
};

/*
 * In place of spw_step_begin(), for a program that learns or records: begins a step that uses these
 * tensors. One that learns waits only for the pool, or for a const tensor that another frame is
 * loading. A failure gives birth to no temp, input or output, but state may have been created or
 * grown, and a const loaded.
 * After -EAGAIN the frame's own buffer is in the way: abandon the iteration, and run it again.
 * `contents` may be read until the iteration is over. State without them starts as zeros.
 */
int spw_step_use(spw_frame *frame, struct spw_operand *operands, size_t count, uint64_t timeout_ns);

/*
 * After spw_step_use(), when no step is open: the caller is done with a temp, input, output or
 * view. Its bytes last while a view of them does, and its key can be born again. The end of an
 * iteration releases all but its outputs, and the beginning of the next one those.
 */
int spw_tensor_release(spw_frame *frame, spw_tensor tensor);

/* Which tensor holds the byte at `pointer` during the open step. Never a view. Gives -ENOENT. */
int spw_tensor_find(spw_frame *frame, const void *pointer, spw_tensor *tensor,
                    uint64_t *offset_bytes);

/*
 * Where a tensor of the open step is: on the device, or in host memory if there is none. Valid
 * for that step's work only. NULL if the tensor is empty, or the step does not use it.
 */
void *spw_tensor_data(spw_frame *frame, spw_tensor tensor);

/*
 * Says that the step's work is launched. Never waits; evictions and prefetches follow the work.
 * After -EFAULT, here or from spw_frame_end(), nothing has ended and the call can be repeated.
 */
int spw_step_end(spw_frame *frame);

/* Ends an iteration after its last step. Write-backs and prefetches go on behind it. */
int spw_frame_end(spw_frame *frame, uint64_t timeout_ns);

/*
 * Ends the iteration, if there is one, at any point. It leaves no outputs, and state as the work
 * that was launched left it; but swapped state that an open step was to replace whole must be
 * written again. After a failure the frame can only be read, abandoned again or closed.
 */
int spw_frame_abandon(spw_frame *frame, uint64_t timeout_ns);

/* ---- Held outputs outlast later iterations, and their frame. They are thread-safe. ---- */

struct spw_output_info {
    uint64_t struct_size;
    uint64_t size_bytes;
    uint64_t tier; /* enum spw_tier */
    void *data;    /* ready for work ordered after the frame's stream; NULL if empty or on disk */
};

/*
 * Between iterations: holds an output of the latest one. A program that learns hands it over in
 * place. Any other, or a frozen one, copies it and needs the room. A repeated call starts over.
 */
int spw_output_hold(spw_frame *frame, spw_tensor tensor, uint64_t timeout_ns, spw_output **output);

/* What `info` says holds until the output is released. */
int spw_output_describe(const spw_output *output, struct spw_output_info *info);

/* Like spw_frame_read(). It waits for the work that wrote the output. */
int spw_output_read(spw_output *output, uint64_t offset_bytes, void *data, uint64_t size_bytes,
                    uint64_t timeout_ns);

/* On a CUDA device, work that is queued on `stream` may still use it. Elsewhere give NULL. */
void spw_output_release(spw_output *output, void *stream);

/* ---- Caches keep blocks under keys. They are thread-safe, except for closing. ---- */

#define SPW_MAX_KEY_BYTES 512
#define SPW_MAX_BATCH_KEYS 1048576

/* In place of a block's size. */
#define SPW_ABSENT UINT64_MAX

/* Both name something of one cache. Never 0, and never used twice. */
typedef uint64_t spw_request;
typedef uint64_t spw_lease;

/* Blocks hit only where all of this is the same. The strings take up to 480 bytes together. */
struct spw_namespace {
    uint64_t struct_size;
    const char *model;    /* not empty; the others may be NULL */
    const char *revision; /* of the weights, and of any adapter */
    const char *dtype;
    const char *layout; /* anything else that changes a block's bytes */
    uint64_t rank;
};

/*
 * The "cache." keys come from `options`, or the manager's. The store at `cache.path` is left as it
 * was after -EBUSY (in use), -EMEDIUMTYPE (no store), -EPROTONOSUPPORT (a newer format) and
 * -EBADMSG (damaged past use).
 */
int spw_cache_open(spw_manager *manager, const struct spw_namespace *space,
                   const spw_options *options, spw_cache **cache);

/*
 * Always closes it, and ends its requests and leases. It flushes first, and gives that status. It
 * waits for a stalled drive without limit, so flush with a timeout beforehand.
 */
int spw_cache_close(spw_cache *cache);

/* Any bytes, from 1 to SPW_MAX_KEY_BYTES of them. */
struct spw_key {
    const void *data;
    uint64_t size_bytes;
};

/*
 * At any alignment. Those of gets must not overlap. Where a block of 64 KiB or more goes straight
 * between the host and disk, buffers whose addresses and sizes are multiples of 4096 save a copy.
 */
struct spw_buffer {
    void *data;
    uint64_t size_bytes;
};

enum spw_batch_flag {
    SPW_BATCH_CHAIN = 1,    /* each block is useless without the one before it */
    SPW_BATCH_ON_DEVICE = 2 /* the buffers are device memory; or a prefetch goes that far */
};

enum spw_hint {
    SPW_HINT_NONE = 0,
    SPW_HINT_KEEP = 1, /* these blocks are likely to be wanted again */
    SPW_HINT_DROP = 2  /* and these are not */
};

/* A block is its buffers end to end: from no bytes up to 1 TiB. */
struct spw_batch {
    uint64_t struct_size;
    const struct spw_key *keys;
    uint64_t key_count;
    const struct spw_buffer *buffers; /* those of the first key, then those of the next */
    const uint64_t *buffer_counts;    /* for each key, or NULL for one each */
    uint32_t flags;                   /* enum spw_batch_flag */
    uint32_t hint;                    /* enum spw_hint */
    struct spw_key after;             /* the block that a chain goes on from, if any */
    /*
     * A cudaStream_t, whose work until now ends before any buffer is touched. With
     * SPW_BATCH_ON_DEVICE, NULL is the default stream.
     */
    void *stream;
};

/*
 * These start a request and never wait. What the buffers point to is the cache's until the request
 * has ended; all else is copied. Each key takes effect whole, at some moment before then, or not at
 * all. A put replaces what the key had. A prefetch moves blocks up to the host, and has no buffers.
 */
int spw_cache_put(spw_cache *cache, const struct spw_batch *batch, spw_request *request);
int spw_cache_get(spw_cache *cache, const struct spw_batch *batch, spw_request *request);
int spw_cache_prefetch(spw_cache *cache, const struct spw_batch *batch, spw_request *request);

/*
 * Waits for a request to end, and unless that gives -ETIMEDOUT, forgets it. Every request must be
 * waited for. `statuses` and `sizes_bytes`, unless NULL, get an entry for each key. It gives 0, or
 * the first status that is not, where a miss counts last. Besides the system's errors, a key gives:
 *
 *     -ENOENT     a miss
 *     -EMSGSIZE   the block, whose size is given, is larger than its buffers
 *     -EBADMSG    it was corrupt, and is a miss from now on
 *     -E2BIG      it is larger than the cache can ever hold
 *     -EAGAIN     leases, programs, pools or other caches hold all room for now
 *     -EDQUOT     it has room only on disk, and `cache.write_budget` is spent
 *     -ECANCELED  it was cancelled
 *
 * A get that fails leaves its buffers undefined. One that does not touches no byte past the block.
 */
int spw_cache_wait(spw_cache *cache, spw_request request, uint64_t timeout_ns, int *statuses,
                   uint64_t *sizes_bytes);

/* Gives up the keys that have not been started. The request must still be waited for. */
int spw_cache_cancel(spw_cache *cache, spw_request request);

/* Names, once, a request that has ended and is not forgotten. Gives -ETIMEDOUT. */
int spw_cache_next(spw_cache *cache, uint64_t timeout_ns, spw_request *request);

/* The cache's descriptor, only to poll: it is readable while spw_cache_next() would not wait. */
int spw_cache_descriptor(spw_cache *cache, int *fd);

/*
 * The next four never wait for I/O. The first gives each block's size, or SPW_ABSENT, and the
 * second how many keys are present before the first that is not. Neither counts as a use.
 */
int spw_cache_sizes(spw_cache *cache, const struct spw_key *keys, size_t count,
                    uint64_t *sizes_bytes);
int spw_cache_match(spw_cache *cache, const struct spw_key *keys, size_t count,
                    size_t *leading_count);

/* Absent keys are passed over. Started gets, and leases, keep the bytes that they have. */
int spw_cache_delete(spw_cache *cache, const struct spw_key *keys, size_t count);

/* Deletes every block, those of a store's other namespaces too. */
int spw_cache_clear(spw_cache *cache);

struct spw_lease_info {
    uint64_t struct_size;
    uint64_t size_bytes;
    uint64_t tier;    /* enum spw_tier: the highest that has it */
    const void *data; /* aligned to 256 bytes; NULL on disk, from where a prefetch brings it */
};

/*
 * Holds a block where it is, safe from eviction, without waiting. Gives -ENOENT for a miss. `info`
 * may be NULL; what it says holds until the lease is released.
 */
int spw_cache_lease(spw_cache *cache, const struct spw_key *key, struct spw_lease_info *info,
                    spw_lease *lease);

/* Work that is queued on `stream`, unless that is NULL, may still read the block. */
int spw_cache_release(spw_cache *cache, spw_lease lease, void *stream);

/*
 * With a store: makes every earlier put, delete and clear survive a crash or power loss. A block
 * that cannot be written stays in memory, gives its error, and is tried again by the next flush.
 * With none, it only waits for earlier puts and for the writes behind them.
 */
int spw_cache_flush(spw_cache *cache, uint64_t timeout_ns);

/* ---- Events tell what a run does, whether it is real or simulated. ---- */

enum spw_event_kind {
    SPW_EVENT_PLACE = 0, /* part of a const or state tensor lies at `to` from the start */
    SPW_EVENT_COPY = 1,  /* part of a tensor moves */
    SPW_EVENT_STEP = 2,
    SPW_EVENT_BIND = 3 /* follows its step, for each tensor that the step finds at `to` */
};

/* Events come as they end. Later releases may add kinds, so pass over any that you do not know. */
struct spw_event {
    uint64_t struct_size;
    uint64_t kind;      /* enum spw_event_kind */
    uint64_t iteration; /* that it serves, from 0 */
    uint64_t start_ns, end_ns;
    const char *name;                  /* of the step or the tensor; valid during the call */
    uint64_t index;                    /* and its number */
    uint64_t offset_bytes, size_bytes; /* the part of the tensor */
    uint32_t from, to;                 /* enum spw_tier */
    uint64_t from_offset_bytes, to_offset_bytes;
};

typedef void spw_observer(void *context, const struct spw_event *event);

/*
 * Between iterations: has `observe` told what the frame does by its plan from now on, or with NULL
 * nobody. Times are CLOCK_MONOTONIC's, and places are told again whenever the frame starts cold.
 * Calls come one at a time, on any thread, and must be brief and not call Spillway. An earlier
 * observer is first told of all steps that were launched, which this waits for, as closing does.
 * Not for a program that learns.
 */
int spw_frame_observe(spw_frame *frame, spw_observer *observe, void *context);

struct spw_simulation {
    uint64_t struct_size;
    uint64_t iterations;   /* 4 by default; the time is taken from at least that many */
    spw_observer *observe; /* unless NULL, is told the events, on the caller's thread */
    void *context;
};

/*
 * Plans a declared program for the machine that `options` describe, and times it there. It opens
 * and reserves nothing, and leaves the program as it is. A size left on auto has no limit, and a
 * bandwidth is a typical one. `options` and `simulation` may be NULL. It refuses what planning
 * would, and gives -EOVERFLOW past a million iterations or 2^25 events, and -ERANGE if a link
 * would be busy for over 11 days in each iteration, or all of them could take centuries.
 */
int spw_program_simulate(const spw_program *program, const spw_options *options,
                         const struct spw_simulation *simulation, spw_stats **stats);

/* ---- Layouts: offsets for buffers whose lifetimes are known. They need no manager. ---- */

/* For spw_layout_verify(), in place of an offset. */
#define SPW_NO_OFFSET UINT64_MAX

/* During [lower, upper) a buffer holds only its bytes [held_from, held_to), if any. */
struct spw_layout_gap {
    int64_t lower, upper;
    uint64_t held_from_bytes, held_to_bytes;
};

enum spw_offset_kind {
    SPW_OFFSET_FREE = 0,
    SPW_OFFSET_FIXED = 1, /* the buffer must be at `offset_bytes` */
    SPW_OFFSET_HINT = 2   /* `auto` starts from `offset_bytes`, but may find better */
};

/* A buffer that never holds a byte takes no room, and does not count towards the height. */
struct spw_layout_buffer {
    uint64_t struct_size;
    int64_t lower, upper; /* it lives during [lower, upper), in any unit of time */
    uint64_t size_bytes;
    uint64_t alignment_bytes; /* its offset is a multiple of this, which may be any number */
    uint64_t offset_kind;     /* enum spw_offset_kind */
    uint64_t offset_bytes;
    const struct spw_layout_gap *gaps; /* inside its lifetime, not overlapping, in any order */
    uint64_t gap_count;
};

enum spw_layout_algorithm {
    SPW_LAYOUT_AUTO = 0,   /* fast heuristics, then search */
    SPW_LAYOUT_BUMP = 1,   /* end to end, with no reuse */
    SPW_LAYOUT_GROUPS = 2, /* disjoint storage groups, as in PyTorch's runtimes */
    SPW_LAYOUT_GREEDY = 3  /* largest first, each into the lowest gap that holds it */
};

/*
 * `auto` always finishes its first layout. It then searches until it meets the capacity, proves
 * its layout optimal or reaches a limit. A limit of 0 is none, but with neither limit the work
 * limit is 1000. Unless time runs out or it is cancelled, the same buffers and goal give the same
 * offsets on any machine, though another release may find others. The other algorithms run to
 * their end, on the caller's thread.
 */
struct spw_layout_goal {
    uint64_t struct_size;
    uint32_t algorithm;      /* enum spw_layout_algorithm */
    uint32_t threads;        /* the caller's included; 1 by default, and at most 256 */
    uint64_t capacity_bytes; /* any height up to this will do; 0 asks for the lowest */
    uint64_t time_limit_ns;
    uint64_t work_limit; /* over all threads; a unit is about a millisecond of one core */
    uint64_t seed;
    /* Stops the search once another thread or a signal handler stores anything but 0 there. */
    const uint32_t *cancel;
};

/* The layout is proved optimal if `height_bytes` equals `proved_bound_bytes`. */
struct spw_layout_result {
    uint64_t struct_size;
    uint64_t height_bytes;       /* the highest end of a buffer */
    uint64_t lower_bound_bytes;  /* the peak of live bytes */
    uint64_t proved_bound_bytes; /* no layout is lower; at least the lower bound */
    uint64_t work;               /* what the search used, in the units of `work_limit` */
};

/* One thread adds the buffers; after that any number may solve and verify. */
int spw_layout_create(spw_layout **layout);
void spw_layout_destroy(spw_layout *layout);

/* Buffers are numbered from 0 as they are added. A failure leaves the layout as it was. */
int spw_layout_add_buffer(spw_layout *layout, const struct spw_layout_buffer *buffer);

/*
 * Writes an offset for each buffer, after verifying them. `goal` may be NULL for the defaults.
 * If the height exceeds the capacity, the best layout that was found is still written, with its
 * result, and the call gives:
 *
 *     -E2BIG      it is proved that none fits
 *     -ETIMEDOUT  `auto` reached a limit first
 *     -ECANCELED  it was cancelled first
 *     -ENOSPC     the algorithm does not search
 */
int spw_layout_solve(const spw_layout *layout, const struct spw_layout_goal *goal,
                     uint64_t *offsets_bytes, struct spw_layout_result *result);

/*
 * Checks one offset for each buffer in O(n log n), passing over those with SPW_NO_OFFSET. Gives
 * -EINVAL if two buffers overlap, or one is misaligned, out of range or not where it is fixed. In
 * those cases `culprits`, unless NULL, gets the numbers of the two in order, or of the one twice.
 */
int spw_layout_verify(const spw_layout *layout, const uint64_t *offsets_bytes, size_t culprits[2]);

/* ---- Statistics are snapshots, read by name. The caller destroys them. ---- */

int spw_manager_stats(spw_manager *manager, spw_stats **stats);
int spw_pool_stats(spw_pool *pool, spw_stats **stats);
int spw_program_stats(spw_program *program, spw_stats **stats);
int spw_cache_stats(spw_cache *cache, spw_stats **stats);
void spw_stats_destroy(spw_stats *stats);

/* Strings live as long as `stats`. */
int spw_stats_name(const spw_stats *stats, size_t index, const char **name);

/* Give -ENOENT for an unknown name. Every entry has a text; not every one is a number. */
int spw_stats_number(const spw_stats *stats, const char *name, uint64_t *number);
int spw_stats_text(const spw_stats *stats, const char *name, const char **text);

/*
 * Gives all of a snapshot's series a label, such as gpu="0", in place of any earlier one of that
 * name. An empty value is no label. No other thread may be using the snapshot.
 */
int spw_stats_label(spw_stats *stats, const char *name, const char *value);

/*
 * Writes snapshots of managers, pools, programs and caches as one scrape, in Prometheus's text
 * format 0.0.4. Any two of one kind must differ in their labels. The caller free()s `*text`.
 */
int spw_stats_prometheus(spw_stats *const *snapshots, size_t count, char **text);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
