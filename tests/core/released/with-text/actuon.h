/* Actuon's C API: open a bundle as a model, open a policy on it, and step the policy each tick.
 *
 * Conventions
 * - A function that can fail returns a status. If it fails and `error` is not null, it writes the
 *   cause there. A call refused as ACTUON_INVALID_ARGUMENT changes nothing, with one exception:
 *   after a refused actuon_step the guards may start again from the observed pose.
 * - A struct starts with its own size, so that it can grow. Set that, and zero the rest, with
 *   ACTUON_INIT; zero is every option's default. This holds for structs that we fill in, too.
 *   A program that was compiled against an earlier header keeps its smaller structs.
 * - Strings that we return live as long as the model does.
 * - Once a policy is open and set up for real time, nothing here allocates memory or reads a file.
 * - A handle does not survive fork(): in the child, calls return ACTUON_INVALID_STATE.
 */
#ifndef ACTUON_H
#define ACTUON_H

#include <stddef.h>
#include <stdint.h>

#define ACTUON_API __attribute__((visibility("default")))

/* actuon_options options = ACTUON_INIT(actuon_options); */
#ifdef __cplusplus
#define ACTUON_INIT(type)       \
  ([] {                         \
    type value_{};              \
    value_.size = sizeof(type); \
    return value_;              \
  }()) /* NOLINT */
extern "C" {
#else
#define ACTUON_INIT(type) \
  { .size = sizeof(type) }
#endif

/* ---- Statuses ---- */

typedef enum actuon_status {
  ACTUON_OK = 0,
  ACTUON_INVALID_ARGUMENT = 1,
  ACTUON_INVALID_BUNDLE = 2, /* Truncated, altered or malformed. */
  ACTUON_UNSUPPORTED = 3,    /* Valid, but beyond this runtime or backend. */
  ACTUON_OUT_OF_MEMORY = 4,  /* The block, the budget or the device has too little. */
  ACTUON_IO_ERROR = 5,
  ACTUON_UNAVAILABLE = 6,       /* The backend cannot run on this machine. */
  ACTUON_DEVICE_ERROR = 7,      /* Latched: close the policy. */
  ACTUON_TIMEOUT = 8,           /* Latched: close the policy. */
  ACTUON_NON_FINITE_ACTION = 9, /* Latched until actuon_reset. */
  ACTUON_CHECK_FAILED = 10,     /* A failed self-test, an unexpected signature, a stale plan. */
  ACTUON_INVALID_STATE = 11,
  ACTUON_PERMISSION_DENIED = 12 /* The message names the limit or capability that is missing. */
} actuon_status;

typedef struct actuon_error {
  char message[512];
} actuon_error;

/* "0.1.0" */
ACTUON_API const char* actuon_version(void);
/* "invalid argument" */
ACTUON_API const char* actuon_status_name(actuon_status status);

/* ---- Backends. Each is a library of its own; link those that you call. ---- */

typedef struct actuon_backend actuon_backend;

ACTUON_API const actuon_backend* actuon_backend_cuda(void);
ACTUON_API const actuon_backend* actuon_backend_cpu(void);
/* Plain loops in double precision: slow, and the yardstick for the others. */
ACTUON_API const actuon_backend* actuon_backend_reference(void);

ACTUON_API const char* actuon_backend_name(const actuon_backend* backend);
/* ACTUON_OK if the backend can run on this machine, or ACTUON_UNAVAILABLE and the reason. */
ACTUON_API actuon_status actuon_backend_probe(const actuon_backend* backend, uint32_t device,
                                              actuon_error* error);

/* ---- Signature ---- */

typedef enum actuon_dtype {
  ACTUON_FLOAT32 = 0,
  ACTUON_FLOAT16 = 1,
  ACTUON_BFLOAT16 = 2,
  ACTUON_UINT8 = 3,
  ACTUON_INT32 = 4
} actuon_dtype;

typedef enum actuon_feature_kind { ACTUON_VECTOR = 0, ACTUON_IMAGE = 1 } actuon_feature_kind;

typedef enum actuon_pixel_format {
  ACTUON_NO_PIXELS = 0,
  ACTUON_RGB8 = 1,
  ACTUON_BGR8 = 2,
  ACTUON_GRAY8 = 3,
  ACTUON_YUYV = 4, /* Y, U, Y and V for each two pixels of a row. */
  ACTUON_NV12 = 5  /* A plane of Y, and one with U and V for each two by two pixels. */
} actuon_pixel_format;

typedef enum actuon_joint_kind {
  ACTUON_JOINT_UNKNOWN = 0,
  ACTUON_JOINT_POSITION = 1,
  ACTUON_JOINT_VELOCITY = 2
} actuon_joint_kind;

#define ACTUON_MAX_RANK 6

/* An input or an output. An image's shape is [height, width, channels], with 2 channels for YUYV.
 * NV12's is [height * 3 / 2, width, 1]: the rows of both planes. */
typedef struct actuon_feature {
  size_t size;
  const char* name;
  actuon_feature_kind kind;
  actuon_dtype dtype;
  actuon_pixel_format format;
  uint32_t rank;
  int64_t shape[ACTUON_MAX_RANK];
} actuon_feature;

/* An empty string or a NaN means that the bundle does not know. */
typedef struct actuon_joint {
  size_t size;
  const char* name;
  const char* unit;
  actuon_joint_kind kind;
  float minimum; /* Over the training data, in robot units. */
  float maximum;
  float spread; /* Robot units per normalised unit. */
} actuon_joint;

typedef enum actuon_distribution {
  ACTUON_UNIFORM = 0,     /* From 0 to 1. */
  ACTUON_NORMAL = 1,      /* Mean 0 and deviation 1. */
  ACTUON_EXPONENTIAL = 2, /* Mean 1. A multinomial takes the largest probability over its draw. */
  ACTUON_INTEGER = 3      /* From 0 to `bound - 1`. */
} actuon_distribution;

/* One of the random arrays of a chunk. */
typedef struct actuon_draw_info {
  size_t size;
  actuon_distribution distribution;
  uint32_t bound; /* 0 unless they are integers. */
  uint32_t rank;
  int64_t shape[ACTUON_MAX_RANK];
} actuon_draw_info;

enum {
  /* The firmware calls actuon_model_map_joints, and actuon_model_map_elements for its state. */
  ACTUON_ANY_JOINT_ORDER = 1
};

/* What the firmware was written for. Opening refuses a bundle that differs. A member that is left
 * zero is not checked; one that is set does not match a bundle that leaves it unknown. */
typedef struct actuon_expectation {
  size_t size;
  const actuon_feature* inputs; /* All of them, in any order. */
  size_t input_count;
  size_t joint_count;
  /* `joint_count` of them. Unless `flags` allows any, this is the order of the action, and of each
   * vector input whose elements have these names. */
  const char* const* joint_names;
  const char* robot_type;
  const char* content_id;
  double frame_rate;
  uint64_t flags;
} actuon_expectation;

/* ---- Plans: which candidate computes each step on one GPU, as `actuon tune` found ---- */

typedef struct actuon_choice {
  size_t size;
  size_t step;           /* Numbered over all methods. Steps that are alike follow it. */
  const char* candidate; /* As actuon_model_served_by names it. */
  uint32_t line;         /* Of the plan's file, for messages; or 0. */
} actuon_choice;

/* It is stale if any member from `content_id` to `workspace_bytes` is not what opening finds. A
 * library's version counts only if a choice names one of its candidates. */
typedef struct actuon_plan {
  size_t size;
  const char* name; /* For messages, or null. */
  const char* content_id;
  const char* device;    /* As the driver names it. */
  uint32_t architecture; /* 87 for sm_87. */
  uint32_t multiprocessors;
  uint32_t driver_version;   /* As cuDriverGetVersion gives it. */
  uint32_t cublaslt_version; /* As the library gives it; 0 if it was absent. */
  uint32_t cudnn_version;
  uint32_t tf32;
  uint64_t workspace_bytes;     /* The limit that was in force, a multiple of 256. */
  const actuon_choice* choices; /* One for each distinct step. */
  size_t choice_count;
} actuon_plan;

/* Reads a plan's file. These two use the heap, and need the library actuon_settings. */
ACTUON_API actuon_status actuon_plan_read(const char* path, const actuon_plan** plan,
                                          actuon_error* error);
/* Only for what actuon_plan_read gave. Null is ignored. */
ACTUON_API void actuon_plan_free(const actuon_plan* plan);

/* ---- Control: how a policy's actions reach the motors ---- */

/* Each array here is null, or has a value for each joint. With this count, its one value is for
 * all. */
#define ACTUON_EVERY_JOINT SIZE_MAX

/* They change what actuon_step emits, and never what the policy computes. All are in robot units.
 */
typedef struct actuon_guards {
  size_t size;
  const float* minimum; /* An infinity is no limit. */
  size_t minimum_count;
  const float* maximum;
  size_t maximum_count;
  /* From one emitted action to the next. Where there is no last action, a position's is measured
   * from the observed pose, and a velocity's from 0. */
  const float* max_change;
  size_t max_change_count;
  const char* pose_input; /* Default "observation.state". */
  /* Where that input has each joint. Default: under the joint's name if both have names, and
   * otherwise in order. */
  const uint32_t* pose_indices;
  size_t pose_index_count;
  /* A step refuses an older observation, and one with no capture time. 0 for no limit. */
  int64_t max_observation_age_ns;
  /* The order in which `pose_indices` counts that input's elements. Default: that of the control's
   * `joint_names` if the elements have those names, and otherwise the bundle's. */
  const char* const* pose_names;
  size_t pose_name_count;
} actuon_guards;

typedef enum actuon_switch { ACTUON_AUTOMATIC = 0, ACTUON_ON = 1, ACTUON_OFF = 2 } actuon_switch;

/* How real-time chunking weighs the previous chunk's actions: LeRobot's RTCAttentionSchedule. Those
 * before the hand-over weigh 1, and those from the horizon on weigh 0. This is for the rest. */
typedef enum actuon_guidance_schedule {
  ACTUON_SCHEDULE_DEFAULT = 0,
  ACTUON_SCHEDULE_ZEROS = 1,
  ACTUON_SCHEDULE_ONES = 2,
  ACTUON_SCHEDULE_LINEAR = 3,
  ACTUON_SCHEDULE_EXP = 4
} actuon_guidance_schedule;

typedef struct actuon_control {
  size_t size;
  /* 1: a worker computes each chunk while the last one plays, and actuon_step never waits. */
  uint32_t asynchronous;
  /* A chunk starts at least this many ticks before the last one ends. Default: half a chunk. */
  uint32_t lead_ticks;
  /* For how many ticks with no action the last one is held, with its velocities at 0. */
  uint32_t max_hold_ticks;
  int64_t tick_ns; /* Default: from the bundle's frame rate. */
  /* Holding and `max_change` need them, and the bundle may not know. */
  const actuon_joint_kind* joint_kinds;
  size_t joint_kind_count;
  const actuon_guards* guards; /* Or null. */
  /* Whether the actions that are still to play guide each asynchronous chunk. By default they do if
   * the policy has real-time chunking. One that has none refuses ACTUON_ON, and the next three. */
  actuon_switch real_time_chunking;
  /* These also serve actuon_predict_chunk. Their defaults are the bundle's. */
  actuon_guidance_schedule guidance_schedule;
  uint32_t guidance_horizon; /* Actions from this one on are free. */
  float max_guidance_weight;
  /* The order of `joint_kinds` and of the guards' arrays, or null for the bundle's. It does not
   * reorder actions or observations. */
  const char* const* joint_names;
  size_t joint_name_count;
} actuon_control;

/* Reads [control] and [guards] of a settings file, which must have one of them. Like those for
 * plans, these two use the heap and need the library actuon_settings. */
ACTUON_API actuon_status actuon_control_read(const char* path, const actuon_control** control,
                                             actuon_error* error);
/* Only for what actuon_control_read gave. Null is ignored. */
ACTUON_API void actuon_control_free(const actuon_control* control);

/* ---- Real time: where and how urgently threads run ---- */

typedef struct actuon_thread {
  size_t size;
  const uint32_t* cpus; /* With none, the thread keeps those that it has. */
  size_t cpu_count;
  uint32_t priority; /* From 1 to 99, under SCHED_FIFO. With 0 it keeps its scheduling. */
} actuon_thread;

/* As a stream's priority: the highest that the device has. */
#define ACTUON_HIGHEST_PRIORITY UINT32_MAX

/* A settings file's [realtime]. Reading it applies nothing. No thread is null. */
typedef struct actuon_realtime {
  size_t size;
  uint32_t lock_memory;         /* 1: call actuon_lock_memory. */
  uint32_t stream_priority;     /* For `options.cuda_stream_priority`. */
  const actuon_thread* policy;  /* For the thread that calls actuon_step. */
  const actuon_thread* workers; /* For `options.workers`. */
  const actuon_thread* motor;   /* For the thread that calls actuon_sample. */
} actuon_realtime;

/* These two also use the heap and need actuon_settings. A file without the table is refused. */
ACTUON_API actuon_status actuon_realtime_read(const char* path, const actuon_realtime** realtime,
                                              actuon_error* error);
/* Only for what actuon_realtime_read gave. Null is ignored. */
ACTUON_API void actuon_realtime_free(const actuon_realtime* realtime);

/* Pins the calling thread, sets its priority, and maps its stack. A failure changes nothing. Call
 * it after opening: the threads that a driver starts meanwhile would inherit the settings. */
ACTUON_API actuon_status actuon_set_up_thread(const actuon_thread* thread, actuon_error* error);

/* ---- Models ---- */

/* Immutable, and the owner of the weights. Any thread may use it. */
typedef struct actuon_model actuon_model;

/* A bundle: a path, or bytes in memory. Neither is used once the call that takes it returns. */
typedef struct actuon_source {
  size_t size;
  const char* path;
  const void* data;
  size_t data_bytes;
} actuon_source;

/* Bytes that Actuon itself takes, for a model and all its policies. */
typedef struct actuon_memory {
  size_t size;
  uint64_t host;
  uint64_t pinned;
  uint64_t device;
} actuon_memory;

enum {
  /* Keeps the bundle's test cases in host memory, for actuon_self_test. */
  ACTUON_KEEP_TEST_CASES = 1
};

enum {
  /* The factors of float32 products may be rounded to TF32, which has 10 bits of fraction. */
  ACTUON_CUDA_TF32 = 1,
  /* cuBLASLt and cuDNN are not loaded. */
  ACTUON_CUDA_NO_LIBRARIES = 2,
  /* No kernel starts before its predecessor has ended. */
  ACTUON_CUDA_NO_OVERLAP = 4,
  /* In place of a stale plan the fixed rules choose, and actuon_model_info says why. */
  ACTUON_CUDA_IGNORE_STALE_PLAN = 8
};

typedef struct actuon_options {
  size_t size;
  const actuon_backend* backend; /* Required. */
  /* The host memory of the model and its policies, at any alignment; it need not be zeroed. It is
   * ours until actuon_model_close. actuon_measure says how much is needed. */
  void* memory;
  size_t memory_bytes;
  const actuon_memory* budget;        /* Limits, each 0 for none; or null. */
  const actuon_expectation* expected; /* Or null. */
  uint32_t flags;
  uint32_t policies;  /* How many may be open at once. Default 1. */
  uint32_t threads;   /* For each policy on the CPU, the caller's included. Default 1. */
  uint32_t device;    /* The CUDA device's ordinal. */
  void* cuda_context; /* A CUcontext. Default: the device's primary context. */
  void* cuda_stream;  /* A CUstream. Default: one of our own for each policy. */
  /* Runs first on each thread that we start, to pin it or set its priority. `index` is from 1,
   * and the worker of asynchronous mode comes last: its index is `threads`. */
  void (*on_thread_start)(void* user, uint32_t index);
  void* user;
  int64_t timeout_ns; /* The limit of each wait for the device or a thread. Default 10 s. */
  /* Other backends ignore the next three. */
  const actuon_plan* cuda_plan; /* Or null, for the fixed rules. Not used once opening returns. */
  /* The most scratch memory that one step may have, rounded down to a multiple of 256: so 1 allows
   * none. Default 16 MiB. Workspaces count in `actuon_memory.device`. */
  uint64_t cuda_workspace_bytes;
  uint64_t cuda_flags;
  /* Or null. Not used once opening returns. With one, opening a policy also warms it up. */
  const actuon_control* control;
  /* For the threads that we start, or null. Each is pinned to one of the CPUs, in ascending order
   * by its index. Not used once opening returns. A policy that cannot have them does not open. */
  const actuon_thread* workers;
  /* Of our own streams, in levels above the default; more than the device has is refused. */
  uint32_t cuda_stream_priority;
  uint32_t reserved; /* 0. */
} actuon_options;

typedef struct actuon_model_info {
  size_t size;
  const char* policy;     /* LeRobot's policy type. */
  const char* content_id; /* 32 hex digits that follow the program, signature and weights. */
  const char* robot_type; /* Empty if unknown. */
  const char* device;     /* What the backend runs on. */
  double frame_rate;      /* 0 if unknown. */
  size_t input_count;
  size_t output_count;
  size_t joint_count;
  size_t metadata_count;
  size_t chunk_length;      /* Actions that actuon_predict_chunk gives. */
  size_t actions_per_chunk; /* Ticks from one chunk to the next. */
  uint64_t driver_bytes;    /* Device memory that the driver took at opening, beyond ours. */
  size_t step_count;        /* Over all methods. */
  /* Each of these is empty if there is none. */
  const char* plan_id;          /* 16 hex digits that follow the plan in use. */
  const char* plan_fallback;    /* Why the plan that was given is not in use. */
  const char* library_fallback; /* Why a library that the rules asked does not compute a step. */
  size_t history;    /* Ticks of observation that a chunk reads, the present one included. */
  size_t draw_count; /* Random arrays that a chunk draws. */
  /* If this is not null, the one task that the policy takes. It need not be set. */
  const char* fixed_task;
  size_t max_task_bytes;       /* No longer task is taken. */
  size_t prompt_tokens;        /* The most that a task and the rest of its prompt may make, or 0. */
  uint32_t reads_text;         /* 1 if it follows a task, fixed or not. */
  uint32_t real_time_chunking; /* 1 if it takes guidance. */
  /* As in actuon_control, with the bundle's defaults filled in; or 0 if it takes no guidance. */
  actuon_guidance_schedule guidance_schedule;
  uint32_t guidance_horizon;
  double max_guidance_weight;
} actuon_model_info;

/* Verifies a whole bundle, with no backend or device. `scratch` is as in actuon_measure. */
ACTUON_API actuon_status actuon_check(const actuon_source* source, void* scratch,
                                      size_t scratch_bytes, actuon_error* error);

/* Says what opening with these options will take. It needs no device and reads no weights. It
 * works in `options->memory`, or, if that is null, in pages that it maps and unmaps. */
ACTUON_API actuon_status actuon_measure(const actuon_source* source, const actuon_options* options,
                                        actuon_memory* needed, actuon_error* error);

/* Checks the expectation, block and budget, and then streams the weights in and verifies them. */
ACTUON_API actuon_status actuon_model_open(const actuon_source* source,
                                           const actuon_options* options, actuon_model** model,
                                           actuon_error* error);
/* Also closes the policies that are still open; none may be in a call. Null is ignored. */
ACTUON_API void actuon_model_close(actuon_model* model);

/* Keeps every page of the process in memory from its first use on. It also brings in the block of
 * `model`, which may be null, the calling thread's stack, the program with its static memory, and
 * all libraries but NVIDIA's. Call it once the policies are open. */
ACTUON_API actuon_status actuon_lock_memory(const actuon_model* model, actuon_error* error);

ACTUON_API actuon_status actuon_model_describe(const actuon_model* model, actuon_model_info* info,
                                               actuon_error* error);
ACTUON_API actuon_status actuon_model_input(const actuon_model* model, size_t index,
                                            actuon_feature* input, actuon_error* error);
/* Output 0 is "action", shaped [chunk_length, joint_count]. */
ACTUON_API actuon_status actuon_model_output(const actuon_model* model, size_t index,
                                             actuon_feature* output, actuon_error* error);
ACTUON_API actuon_status actuon_model_joint(const actuon_model* model, size_t index,
                                            actuon_joint* joint, actuon_error* error);
/* Draws are numbered in the order in which LeRobot makes them. */
ACTUON_API actuon_status actuon_model_draw(const actuon_model* model, size_t index,
                                           actuon_draw_info* draw, actuon_error* error);
ACTUON_API actuon_status actuon_model_metadata(const actuon_model* model, size_t index,
                                               const char** key, const char** value,
                                               actuon_error* error);
/* What computes a step: "PROVIDER/VARIANT", or "" on a backend that has only one way. */
ACTUON_API actuon_status actuon_model_served_by(const actuon_model* model, size_t step,
                                                const char** candidate, actuon_error* error);
/* Resolves a name once. A wrong name's message lists the right ones. */
ACTUON_API actuon_status actuon_model_find_input(const actuon_model* model, const char* name,
                                                 size_t* index, actuon_error* error);

/* The name of an element of a vector input, or "" if the bundle does not know. */
ACTUON_API actuon_status actuon_model_element_name(const actuon_model* model, size_t input,
                                                   size_t element, const char** name,
                                                   actuon_error* error);
/* Resolves the firmware's order of joints once: an action has joint `names[i]` at `places[i]`.
 * Each joint must be named once. A refusal lists the right names, and leaves `places` untouched. */
ACTUON_API actuon_status actuon_model_map_joints(const actuon_model* model,
                                                 const char* const* names, size_t count,
                                                 size_t* places, actuon_error* error);
/* The same for a vector input, whose order need not be the action's. */
ACTUON_API actuon_status actuon_model_map_elements(const actuon_model* model, size_t input,
                                                   const char* const* names, size_t count,
                                                   size_t* places, actuon_error* error);

/* ---- Observations ---- */

typedef enum actuon_location { ACTUON_HOST_MEMORY = 0, ACTUON_CUDA_MEMORY = 1 } actuon_location;

typedef struct actuon_image {
  size_t size;
  actuon_location location;
  actuon_pixel_format format;
  uint32_t width; /* In pixels, as is `height`, whatever the format. */
  uint32_t height;
  const void* planes[3];   /* NV12 has Y and then UV; the other formats use the first. */
  size_t pitches[3];       /* Bytes from one row to the next; 0 means no padding. */
  void* ready_event;       /* For CUDA memory: a CUevent that we wait for, or null. */
  int64_t capture_time_ns; /* On the clock of `now_ns`; 0 if unknown. */
} actuon_image;

/* One input's value: `image`, or `values` and `value_count`. */
typedef struct actuon_value {
  size_t size;
  size_t input; /* From actuon_model_find_input. */
  const actuon_image* image;
  const float* values;
  size_t value_count;
} actuon_value;

/* The numbers of one random draw, in place of our own: row-major, and floats even if integers. */
typedef struct actuon_draw {
  size_t size;
  const float* values;
  size_t value_count;
} actuon_draw;

/* Every input, once, in any order. All that it points to may be reused when the call returns,
 * except CUDA memory after ACTUON_TIMEOUT, which the device may still be reading. */
typedef struct actuon_observation {
  size_t size;
  const actuon_value* values;
  size_t value_count;
  const actuon_draw* draws; /* What LeRobot would draw during the call, in order; or none. */
  size_t draw_count;
  int64_t capture_time_ns; /* Of the vectors, and of each frame that has none; 0 if unknown. */
} actuon_observation;

/* ---- Policies ---- */

/* One episode's state. One thread calls it at a time; any other may read its counters, and
 * one may sample it. */
typedef struct actuon_policy actuon_policy;

typedef enum actuon_freshness {
  ACTUON_NONE = 0,  /* There is no action: do not move. */
  ACTUON_FRESH = 1, /* The action for this tick. */
  ACTUON_HELD = 2   /* An earlier tick's action, repeated. */
} actuon_freshness;

typedef struct actuon_step_result {
  size_t size;
  actuon_freshness freshness;
  uint32_t computed_chunk;    /* 1 if this call ran the model. */
  size_t remaining;           /* Actions that actuon_read_remaining would give. */
  uint32_t started_chunk;     /* 1 if a chunk was started from this observation. */
  uint32_t handed_over;       /* 1 if a new chunk took over on this tick. */
  uint32_t clamped_joints;    /* How many the guards changed. */
  uint32_t stale_observation; /* 1 if the step was refused for the observation's age. */
} actuon_step_result;

/* For real-time chunking: the unplayed actions of the last chunk, and the ticks until hand-over. */
typedef struct actuon_guidance {
  size_t size;
  const float* previous; /* In robot units, from the new chunk's first tick on. */
  size_t previous_count; /* Floats: whole actions, up to a chunk. With none there is no guidance. */
  uint64_t delay;
} actuon_guidance;

/* Since the policy opened. */
typedef struct actuon_counters {
  size_t size;
  uint64_t actions;
  uint64_t chunks;
  uint64_t skipped_ticks;
  uint64_t refusals;
  uint64_t faults;
  /* Asynchronous: steps with no fresh action, once an episode's first chunk has come or is wholly
   * late. Synchronous: chunks that took longer than a tick. */
  uint64_t deadline_misses;
  uint64_t held_ticks;
  uint64_t limit_clamps; /* These two count each joint of each action. */
  uint64_t change_clamps;
  uint64_t stale_observations;
  uint64_t max_hand_over_ticks; /* From the start of an asynchronous chunk. */
  /* The time that chunks took. A percentile is rounded up, by at most a sixteenth. */
  uint64_t chunk_p50_ns;
  uint64_t chunk_p90_ns;
  uint64_t chunk_p99_ns;
  uint64_t chunk_max_ns;
} actuon_counters;

typedef struct actuon_test_report {
  size_t size;
  size_t cases;
  size_t calls;
  double max_error; /* In normalised units. */
  double tolerance; /* Of the case that came closest to its own, or went furthest past it. */
} actuon_test_report;

/* Opens a policy in the model's memory, as if reset with seed 0. */
ACTUON_API actuon_status actuon_policy_open(actuon_model* model, actuon_policy** policy,
                                            actuon_error* error);
/* Waits for a chunk that the worker is computing. Null is ignored. */
ACTUON_API void actuon_policy_close(actuon_policy* policy);

/* Starts an episode, whose random draws follow from `seed`. `task` is as for actuon_set_task, or
 * null to keep the last. A chunk in flight is discarded, and not waited for. */
ACTUON_API actuon_status actuon_reset(actuon_policy* policy, uint64_t seed, const char* task,
                                      actuon_error* error);

/* Copies `task`, which is UTF-8, for the chunks that start from now on. The planned actions and a
 * chunk in flight stand. A task that could be too long in any state is refused here, and so is any
 * task that a policy cannot follow because it reads no text or has another fixed task. A policy
 * that reads text and has no fixed task refuses to compute until it has been given one. */
ACTUON_API actuon_status actuon_set_task(actuon_policy* policy, const char* task,
                                         actuon_error* error);

/* One tick, like LeRobot's select_action: writes `joint_count` floats in robot units.
 *
 * Within an episode `tick` must rise and `now_ns`, the caller's monotonic time, must not fall. The
 * actions of skipped ticks are dropped, and in the history each repeats the last observation before
 * it. A tick that computes no chunk refuses draws. On failure `action` is untouched, and `result`,
 * which may be null, says ACTUON_NONE. Once the motors have gone without an action, because of that
 * or of actuon_sample, the guards measure the next change from the observed pose.
 *
 * In asynchronous mode it never waits, locks or calls the backend, so frames must be in host
 * memory. It may succeed with no action, so `result` is required. Any tick takes draws, and uses
 * them if it starts a chunk. */
ACTUON_API actuon_status actuon_step(actuon_policy* policy, const actuon_observation* observation,
                                     uint64_t tick, int64_t now_ns, float* action,
                                     size_t action_capacity, actuon_step_result* result,
                                     actuon_error* error);

/* For one motor thread that runs faster than the ticks; it is wait-free. Over the tick that follows
 * each step, it moves from the action before to that step's. If no step follows, it holds for
 * `max_hold_ticks`, and then has none and leaves `action` untouched. */
ACTUON_API actuon_status actuon_sample(actuon_policy* policy, int64_t now_ns, float* action,
                                       size_t action_capacity, actuon_freshness* freshness,
                                       actuon_error* error);

/* Copies the actions that are planned for the coming ticks, as the guards will leave them.
 * `capacity` counts floats, and `count` receives the number of actions. */
ACTUON_API actuon_status actuon_read_remaining(const actuon_policy* policy, float* actions,
                                               size_t capacity, size_t* count, actuon_error* error);

/* Computes a whole chunk, like predict_action_chunk, and leaves the planned actions as they are.
 * The observation enters the history as one more tick. No guard applies; asynchronous mode refuses
 * it. `guidance` may be null; a policy without real-time chunking refuses one. */
ACTUON_API actuon_status actuon_predict_chunk(actuon_policy* policy,
                                              const actuon_observation* observation,
                                              const actuon_guidance* guidance, float* chunk,
                                              size_t chunk_capacity, actuon_error* error);

ACTUON_API actuon_status actuon_read_counters(const actuon_policy* policy,
                                              actuon_counters* counters, actuon_error* error);

/* Replays the bundle's test cases against PyTorch's answers, and then resets the policy with seed
 * 0; its task stands. Needs ACTUON_KEEP_TEST_CASES. `report` may be null, and is filled in even if
 * a case fails. */
ACTUON_API actuon_status actuon_self_test(actuon_policy* policy, actuon_test_report* report,
                                          actuon_error* error);

/* ---- The flight recorder: a ring of what a policy did, for `actuon replay` ---- */

enum {
  /* Memory that already holds a recording may be used again. */
  ACTUON_RECORD_OVERWRITE = 1
};

/* The size of a ring from which a policy's last `chunks` chunks replay. */
ACTUON_API actuon_status actuon_recording_bytes(const actuon_model* model, size_t chunks,
                                                size_t* bytes, actuon_error* error);

/* Clears `memory`, which is aligned to 8 bytes, and records into it from now on; null and 0 stop.
 * It is ours until then, or until the policy closes or records elsewhere. Between calls its bytes
 * are a recording's file, and a shared mapping stays one at whatever instant the process is killed.
 * While a policy records, its frames must be in host memory. */
ACTUON_API actuon_status actuon_record(actuon_policy* policy, void* memory, size_t bytes,
                                       uint32_t flags, actuon_error* error);

#ifdef __cplusplus
}
#endif

#endif
