/* Tells pinscope of a program's own steps, ranges, modules and loader events.
 *
 * This header is all there is: copy it, and link nothing (before glibc 2.34, -ldl). In a program
 * that is not running under `pinscope run`, each call does nothing. Any thread may call. */
#ifndef PINSCOPE_H
#define PINSCOPE_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a block is for. */
enum {
  PINSCOPE_PARAMETER = 1,
  PINSCOPE_BUFFER = 2,
  PINSCOPE_GRADIENT = 3,
  PINSCOPE_OPTIMIZER_STATE = 4,
  PINSCOPE_MODEL_INPUT = 5,
  PINSCOPE_OFFLOADED = 6,
  PINSCOPE_DDP_BUCKET = 7,
  PINSCOPE_COMMUNICATION = 8,
  PINSCOPE_WORKSPACE = 9
};

/* What a thread is inside of. */
enum {
  PINSCOPE_RANGE = 0,    /* any stretch of work with a name */
  PINSCOPE_MODULE = 1,   /* a layer; nested names are joined with dots */
  PINSCOPE_OPTIMIZER = 2 /* a parameter update */
};

/* The life of a batch. Blocks that a thread takes between a BEGIN and its END, or after SEND,
 * belong to the batch. */
enum {
  PINSCOPE_DISPATCH = 0, /* given to a worker, whose lowest free slot it takes */
  PINSCOPE_FETCH_BEGIN = 1,
  PINSCOPE_FETCH_END = 2,
  PINSCOPE_SEND = 3, /* this thread is putting it into shared memory */
  PINSCOPE_PIN_BEGIN = 4,
  PINSCOPE_PIN_END = 5,
  PINSCOPE_HAND_OVER = 6, /* taken out for the training loop, which frees its slot */
  PINSCOPE_DROP = 7       /* never to be handed over */
};

enum { PINSCOPE_WAIT_BEGIN = 0, PINSCOPE_WAIT_END = 1, PINSCOPE_CLOSE = 2 };

/* The tracer's entry points. Later versions only add to the end. */
struct pinscope_api {
  size_t size;
  void (*step)(void);
  void (*begin)(int scope, const char* name);
  void (*end)(int scope);
  void (*label)(const void* storage, int use);
  uint32_t (*loader_open)(const char* name, uint32_t num_workers, uint32_t prefetch_factor,
                          uint64_t batch_size, int pin_memory);
  void (*loader_worker)(uint32_t loader, uint32_t worker, int pid);
  void (*loader_event)(uint32_t loader, int event);
  void (*batch_event)(uint32_t loader, uint64_t batch, int stage, uint32_t worker);
  void (*shared_sent)(int descriptor);
  void (*shared_received)(int descriptor);
};

/* NOLINTBEGIN(modernize-use-nullptr, bugprone-dynamic-static-initializers) */

/* Null when the program is not traced. */
static inline const struct pinscope_api* pinscope_tracer(void) {
  static const struct pinscope_api* api;
  static int looked;
  if (!__atomic_load_n(&looked, __ATOMIC_ACQUIRE)) {
    const struct pinscope_api* (*get)(void) = NULL;
    void* symbol = dlsym(NULL /* RTLD_DEFAULT */, "pinscope_get_api");
    memcpy((void*)&get, (const void*)&symbol, sizeof get);
    __atomic_store_n(&api, get ? get() : NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&looked, 1, __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&api, __ATOMIC_RELAXED);
}

/* Whether this is `pinscope run --dry-run`, where no kernel computes: write no checkpoint then. */
static inline int pinscope_is_dry_run(void) { return getenv("PINSCOPE_DRY_RUN_MEMORY") != NULL; }

/* NOLINTEND(modernize-use-nullptr, bugprone-dynamic-static-initializers) */

/* Ends a step. Once a program marks its steps, pinscope no longer infers them. */
static inline void pinscope_step(void) {
  if (pinscope_tracer()) pinscope_tracer()->step();
}

/* Scopes nest within a thread. The name is copied. */
static inline void pinscope_begin(int scope, const char* name) {
  if (pinscope_tracer()) pinscope_tracer()->begin(scope, name);
}
static inline void pinscope_end(int scope) {
  if (pinscope_tracer()) pinscope_tracer()->end(scope);
}

/* Says what the block that starts at `storage` is for, over its whole life. */
static inline void pinscope_label(const void* storage, int use) {
  if (pinscope_tracer()) pinscope_tracer()->label(storage, use);
}

/* Returns the loader's handle; 0 when not traced. Pass 0 for a size that does not apply. */
static inline uint32_t pinscope_loader_open(const char* name, uint32_t num_workers,
                                            uint32_t prefetch_factor, uint64_t batch_size,
                                            int pin_memory) {
  if (!pinscope_tracer()) return 0;
  return pinscope_tracer()->loader_open(name, num_workers, prefetch_factor, batch_size, pin_memory);
}

/* Names a worker process, before its first dispatch. That process may then pass 0 as the loader.
 * Workers that are threads need no naming. */
static inline void pinscope_loader_worker(uint32_t loader, uint32_t worker, int pid) {
  if (pinscope_tracer()) pinscope_tracer()->loader_worker(loader, worker, pid);
}

/* PINSCOPE_WAIT_BEGIN and PINSCOPE_WAIT_END go round the loop's wait for a batch. */
static inline void pinscope_loader_event(uint32_t loader, int event) {
  if (pinscope_tracer()) pinscope_tracer()->loader_event(loader, event);
}

/* `batch` is any number that no other batch in the loader's queues has. Only PINSCOPE_DISPATCH
 * uses `worker`; call it before the worker can start. */
static inline void pinscope_batch_event(uint32_t loader, uint64_t batch, int stage,
                                        uint32_t worker) {
  if (pinscope_tracer()) pinscope_tracer()->batch_event(loader, batch, stage, worker);
}

/* A shared tensor that only a descriptor holds still takes memory. Call the first before the sender
 * unmaps it, and the second before the receiver maps it. */
static inline void pinscope_shared_sent(int descriptor) {
  if (pinscope_tracer()) pinscope_tracer()->shared_sent(descriptor);
}
static inline void pinscope_shared_received(int descriptor) {
  if (pinscope_tracer()) pinscope_tracer()->shared_received(descriptor);
}

#ifdef __cplusplus
}
#endif

#endif
