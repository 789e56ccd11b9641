/* Firmware for a robot that cannot stop, in plain C and static memory. A policy thread steps at
 * 30 Hz while Actuon's worker computes the next chunk, and a motor thread samples at 200 Hz. */
#define _POSIX_C_SOURCE 200809L

#include <actuon.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "robot.h"

enum { SECOND_NS = 1000000000, TICK_NS = SECOND_NS / 30, MOTOR_TICK_NS = SECOND_NS / 200 };
enum { MOTOR_PRIORITY = 80, POLICY_PRIORITY = 70, WORKER_PRIORITY = 60 };

/* `actuon doctor BUNDLE --settings FILE` says how much a bundle needs, as does a refusal. */
static unsigned char memory[16 << 20];
static _Alignas(4096) unsigned char motor_stack[256 << 10];

static bool is_realtime;
static actuon_policy* policy;
static atomic_bool stopping;

/* The motor thread's own until it has been joined. */
static struct {
  actuon_status status;
  actuon_error error;
  uint64_t commands;
} motor;

#define TRY(call)                 \
  do {                            \
    actuon_status tried = (call); \
    if (tried != ACTUON_OK) {     \
      return tried;               \
    }                             \
  } while (0)

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* Sleeps until the tick after `tick`, and gives the last one that is due. Deadlines count from the
 * start, so lateness does not build up. */
static int64_t next_tick(int64_t tick, int64_t start_ns, int64_t tick_ns) {
  const int64_t due_ns = start_ns + (tick + 1) * tick_ns;
  const struct timespec due = {due_ns / SECOND_NS, due_ns % SECOND_NS};
  while (now_ns() < due_ns) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
  }
  return (now_ns() - start_ns) / tick_ns;
}

static actuon_thread thread_of(uint32_t priority) {
  actuon_thread thread = ACTUON_INIT(actuon_thread);
  thread.priority = is_realtime ? priority : 0;
  return thread;
}

static actuon_status open_model(const char* path, const actuon_backend* backend,
                                actuon_model** model, actuon_error* error) {
  static const float minimum = -2.8f;
  static const float maximum = 2.8f;
  static const float max_change = 0.1f;
  static const actuon_joint_kind kind = ACTUON_JOINT_POSITION;
  const actuon_guards guards = {.size = sizeof guards,
                                .minimum = &minimum,
                                .minimum_count = ACTUON_EVERY_JOINT,
                                .maximum = &maximum,
                                .maximum_count = ACTUON_EVERY_JOINT,
                                .max_change = &max_change,
                                .max_change_count = ACTUON_EVERY_JOINT};
  const actuon_control control = {.size = sizeof control,
                                  .asynchronous = 1,
                                  .max_hold_ticks = 3,
                                  .tick_ns = TICK_NS,
                                  .joint_kinds = &kind,
                                  .joint_kind_count = ACTUON_EVERY_JOINT,
                                  .guards = &guards};
  const actuon_expectation expected = {.size = sizeof expected, .joint_count = ROBOT_JOINTS};
  const actuon_thread workers = thread_of(WORKER_PRIORITY);
  const actuon_source source = {.size = sizeof source, .path = path};
  const actuon_options options = {.size = sizeof options,
                                  .backend = backend,
                                  .memory = memory,
                                  .memory_bytes = sizeof memory,
                                  .expected = &expected,
                                  .flags = ACTUON_KEEP_TEST_CASES,
                                  .control = &control,
                                  .workers = &workers,
                                  .cuda_stream_priority = ACTUON_HIGHEST_PRIORITY};
  return actuon_model_open(&source, &options, model, error);
}

static actuon_status drive_motors(actuon_error* error) {
  const actuon_thread thread = thread_of(MOTOR_PRIORITY);
  TRY(actuon_set_up_thread(&thread, error));
  const int64_t start_ns = now_ns();
  for (int64_t tick = 0; !stopping; tick = next_tick(tick, start_ns, MOTOR_TICK_NS)) {
    float targets[ROBOT_JOINTS];
    actuon_freshness freshness = ACTUON_NONE;
    TRY(actuon_sample(policy, now_ns(), targets, ROBOT_JOINTS, &freshness, error));
    if (freshness == ACTUON_NONE) {
      robot_stop();
    } else {
      robot_move(targets);
      ++motor.commands;
    }
  }
  return ACTUON_OK;
}

static void* run_motor_thread(void* unused) {
  motor.status = drive_motors(&motor.error);
  robot_stop();
  stopping = true;
  return unused;
}

static actuon_status step_policy(const actuon_model* model, double seconds, actuon_error* error) {
  static uint8_t frame[ROBOT_HEIGHT][ROBOT_WIDTH][3];
  static float angles[ROBOT_JOINTS];
  const actuon_image image = {.size = sizeof image,
                              .format = ACTUON_RGB8,
                              .width = ROBOT_WIDTH,
                              .height = ROBOT_HEIGHT,
                              .planes = {frame}};
  actuon_value values[] = {{.size = sizeof *values, .image = &image},
                           {.size = sizeof *values, .values = angles, .value_count = ROBOT_JOINTS}};
  TRY(actuon_model_find_input(model, "observation.images.top", &values[0].input, error));
  TRY(actuon_model_find_input(model, "observation.state", &values[1].input, error));
  const actuon_observation observation = {
      .size = sizeof observation, .values = values, .value_count = 2};

  const actuon_thread thread = thread_of(POLICY_PRIORITY);
  TRY(actuon_set_up_thread(&thread, error));
  const int64_t start_ns = now_ns();
  for (int64_t tick = 0; !stopping && (double)tick * TICK_NS < seconds * SECOND_NS;
       tick = next_tick(tick, start_ns, TICK_NS)) {
    robot_read_camera(frame);
    robot_read_joints(angles);
    /* The motor thread takes the action, through actuon_sample. */
    float action[ROBOT_JOINTS];
    actuon_step_result result = ACTUON_INIT(actuon_step_result);
    TRY(actuon_step(policy, &observation, tick, now_ns(), action, ROBOT_JOINTS, &result, error));
  }
  return ACTUON_OK;
}

static actuon_status run_both_threads(const actuon_model* model, double seconds,
                                      actuon_error* error) {
  pthread_t motor_thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, motor_stack, sizeof motor_stack);
  const int failure = pthread_create(&motor_thread, &attributes, run_motor_thread, NULL);
  pthread_attr_destroy(&attributes);
  if (failure != 0) {
    snprintf(error->message, sizeof error->message, "no motor thread: %s", strerror(failure));
    return ACTUON_UNAVAILABLE;
  }
  const actuon_status status = step_policy(model, seconds, error);
  stopping = true;
  pthread_join(motor_thread, NULL);
  if (status == ACTUON_OK && motor.status != ACTUON_OK) {
    *error = motor.error;
    return motor.status;
  }
  return status;
}

static actuon_status control(actuon_model* model, double seconds, actuon_error* error) {
  TRY(actuon_policy_open(model, &policy, error));
  TRY(actuon_self_test(policy, NULL, error));
  if (is_realtime) {
    TRY(actuon_lock_memory(model, error));
  }
  actuon_counters before = ACTUON_INIT(actuon_counters);
  actuon_counters after = ACTUON_INIT(actuon_counters);
  TRY(actuon_read_counters(policy, &before, error));
  TRY(run_both_threads(model, seconds, error));
  TRY(actuon_read_counters(policy, &after, error));
  printf("%" PRIu64 " actions, %" PRIu64 " motor commands, %" PRIu64 " misses\n",
         after.actions - before.actions, motor.commands,
         after.deadline_misses - before.deadline_misses);
  return ACTUON_OK;
}

static void stop(int signal_number) {
  (void)signal_number;
  stopping = true;
}

static const char usage[] =
    "usage: actuon_realtime_firmware BUNDLE cuda|cpu [SECONDS] [--realtime]\n\n"
    "Drives the robot until SECONDS have passed or a signal comes. --realtime locks its memory\n"
    "and raises its threads' priorities, which needs permission.\n\n"
    "example:\n  actuon_realtime_firmware tools/examples/demo/arm.actuon cpu 5\n";

int main(int count, char** arguments) {
  if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0)) {
    fputs(usage, stdout);
    return 0;
  }
  is_realtime = count > 3 && strcmp(arguments[count - 1], "--realtime") == 0;
  count -= is_realtime;
  char* rest = "";
  const double seconds = count == 4 ? strtod(arguments[3], &rest) : 1e9;
  if (count < 3 || count > 4 || *rest != '\0' || !(seconds > 0) ||
      (strcmp(arguments[2], "cuda") != 0 && strcmp(arguments[2], "cpu") != 0)) {
    fputs(usage, stderr);
    return 2;
  }
  const struct sigaction on_signal = {.sa_handler = stop};
  sigaction(SIGINT, &on_signal, NULL);
  sigaction(SIGTERM, &on_signal, NULL);

  const bool on_gpu = strcmp(arguments[2], "cuda") == 0;
  actuon_error error;
  actuon_model* model = NULL;
  actuon_status status = open_model(
      arguments[1], on_gpu ? actuon_backend_cuda() : actuon_backend_cpu(), &model, &error);
  if (status == ACTUON_OK) {
    status = control(model, seconds, &error);
    actuon_model_close(model);
  }
  if (status != ACTUON_OK) {
    fprintf(stderr, "%s: %s\n", actuon_status_name(status), error.message);
  }
  return status == ACTUON_OK ? 0 : 1;
}
