/* What the fake's files share. One lock guards all of it, from fake_begin() to fake_end(). */
#ifndef TESTS_FAKE_CUDA_INTERNAL_H
#define TESTS_FAKE_CUDA_INTERNAL_H

#include <pthread.h>
#include <stddef.h>

#include "fake_cuda/fake_cuda.h"

enum { FAKE_MAX_DEVICES = 8, FAKE_MAX_STREAMS = 256, FAKE_QUEUE_DEPTH = 1024 };

extern struct fake_state {
    pthread_mutex_t lock;
    struct fake_cuda_machine machine;
    struct fake_cuda_counts counts;
    cudaError_t fatal_error;
    unsigned running_copies;
    uint64_t choice_count;
    pthread_cond_t copies_stopped;
} fake;

extern _Thread_local int fake_current_device;
extern _Thread_local enum cudaStreamCaptureMode fake_thread_mode;

/* Locks, counts the call, and gives the error that it has to fail with, if any. */
cudaError_t fake_begin_without_context(const char *function);

/* The same, and it gives the thread a context if that has none, as most calls do. */
cudaError_t fake_begin(const char *function);

/* As the first, and it checks the device's number. */
cudaError_t fake_begin_on_device(const char *function, int device);

/* Where the manual says only that a call may wait, it does so about half of the time. */
bool fake_chooses_to_wait(void);

void fake_need_context(void);
bool fake_is_in_second_context(void);
void fake_forget_contexts(void);

/* Unlocks, and leaves a failure in the thread's last error. */
cudaError_t fake_end(cudaError_t error);

/* ---- Streams ---- */

/* The point at which a stream has finished this much work. Stays valid if it is destroyed. */
struct fake_position {
    struct CUstream_st *stream; /* NULL for a point that has always been passed */
    uint64_t work_count;
};

struct fake_copy {
    char *to;
    const char *from; /* NULL to fill with `fill_byte` */
    size_t to_pitch, from_pitch, row_bytes, row_count;
    unsigned char fill_byte;
};

/* Waits for `after`, then runs the kernel or the copy, if it has one. */
struct fake_work {
    struct fake_position after;
    void (*kernel)(void *);
    void *argument;
    struct fake_copy copy;
    uint64_t *reached_ns; /* unless NULL, gets the time at which the stream came to it */
};

struct fake_capture {
    enum cudaStreamCaptureStatus status;
    enum cudaStreamCaptureMode mode;
    pthread_t thread;
    cudaGraph_t graph;
};

struct CUstream_st {
    bool open, has_thread; /* the thread outlives a destroyed stream until its work is done */
    bool legacy, blocking, is_in_second_context;
    int device;
    struct fake_capture capture;
    uint64_t queued_count, finished_count;
    pthread_cond_t queued, finished;
    struct fake_work *queue;
};

/* Every stream there has been; only those that are open count. */
extern struct CUstream_st fake_streams[FAKE_MAX_STREAMS];
extern size_t fake_stream_count;

/* Replaces a name for a default stream with the stream itself, and checks any other. */
cudaError_t fake_resolve(cudaStream_t *stream);

/* Waits while the queue is full. Work for a stream under capture goes to its graph. */
cudaError_t fake_enqueue(cudaStream_t stream, struct fake_work work);

struct fake_position fake_tail(cudaStream_t stream);
bool fake_has_passed(struct fake_position position);

/* Gives the fatal error, if there is one by then. */
cudaError_t fake_wait(struct fake_position position);
void fake_wait_for_device(void);

/* Whether a copy or a fill that has not ended touches the range. */
bool fake_is_being_copied(const char *view, size_t size_bytes);

/* ---- Capture ---- */

bool fake_is_capturing(cudaStream_t stream);

/* Adds work to the graph of a stream under capture. */
cudaError_t fake_capture_work(cudaStream_t stream, struct fake_work work);

/* Ends the stream's capture, if it has one, and drops the graph. */
void fake_drop_capture(cudaStream_t stream);

/* Spoils the stream's capture, and gives `error`. */
cudaError_t fake_invalidate_capture(cudaStream_t stream, cudaError_t error);

/* Fails if a capture, on any stream, forbids this thread to allocate or to wait. */
cudaError_t fake_check_unsafe_call(void);

/* Fails if `stream` is the default one, and would have to wait for a stream under capture. */
cudaError_t fake_check_implicit_capture(cudaStream_t stream);

/* ---- Graphs ---- */

/* NULL if there are too many. */
cudaGraph_t fake_graph_open(void);
void fake_graph_close(cudaGraph_t graph);

/* False if it is full. */
bool fake_graph_add(cudaGraph_t graph, struct fake_work work);

/* ---- Memory ---- */

enum fake_memory { FAKE_PAGEABLE, FAKE_PINNED, FAKE_DEVICE, FAKE_MIXED };

/* Says what a range is, and where the CPU can reach it. */
enum fake_memory fake_classify(const void *start, size_t size_bytes, char **view);

#endif
