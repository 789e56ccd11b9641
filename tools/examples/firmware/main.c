/* The smallest firmware around Actuon: plain C, static memory, and the CPU backend alone. */
#include <stdio.h>
#include <string.h>

#include "actuon.h"

enum { WIDTH = 64, HEIGHT = 64, JOINTS = 3, TICKS = 30, TICK_NS = 33333333 };

/* actuon_measure says how much a bundle needs; so does the refusal of a block that is too small. */
static unsigned char memory[8 << 20];
static actuon_error error;

/* The robot, which here is a grey frame and joints that reach each target at once. */
static uint8_t frame[HEIGHT][WIDTH][3];
static float angles[JOINTS];

static void read_sensors(void) {
  memset(frame, 128, sizeof frame);
}

static void move_joints(const float* targets) {
  memcpy(angles, targets, sizeof angles);
  printf("%.9g %.9g %.9g\n", targets[0], targets[1], targets[2]);
}

#define TRY(call)                 \
  do {                            \
    actuon_status tried = (call); \
    if (tried != ACTUON_OK) {     \
      return tried;               \
    }                             \
  } while (0)

static actuon_status open_model(const char* path, actuon_model** model) {
  actuon_source source = ACTUON_INIT(actuon_source);
  source.path = path;
  actuon_expectation expected = ACTUON_INIT(actuon_expectation);
  expected.joint_count = JOINTS;
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = actuon_backend_cpu();
  options.memory = memory;
  options.memory_bytes = sizeof memory;
  options.expected = &expected;
  options.flags = ACTUON_KEEP_TEST_CASES;
  return actuon_model_open(&source, &options, model, &error);
}

static actuon_status control(actuon_model* model) {
  actuon_policy* policy = NULL;
  TRY(actuon_policy_open(model, &policy, &error));
  TRY(actuon_self_test(policy, NULL, &error));

  actuon_image image = ACTUON_INIT(actuon_image);
  image.format = ACTUON_RGB8;
  image.width = WIDTH;
  image.height = HEIGHT;
  image.planes[0] = frame;
  actuon_value values[] = {ACTUON_INIT(actuon_value), ACTUON_INIT(actuon_value)};
  TRY(actuon_model_find_input(model, "observation.images.top", &values[0].input, &error));
  values[0].image = &image;
  TRY(actuon_model_find_input(model, "observation.state", &values[1].input, &error));
  values[1].values = angles;
  values[1].value_count = JOINTS;
  actuon_observation observation = ACTUON_INIT(actuon_observation);
  observation.values = values;
  observation.value_count = 2;

  for (int64_t tick = 0; tick < TICKS; ++tick) {
    float targets[JOINTS];
    read_sensors();
    TRY(actuon_step(policy, &observation, tick, tick * TICK_NS, targets, JOINTS, NULL, &error));
    move_joints(targets);
  }
  return ACTUON_OK;
}

static const char usage[] =
    "usage: actuon_firmware BUNDLE\n\n"
    "Plays 30 ticks on a stand-in for the demo's arm, and prints the joints' targets.\n\n"
    "example:\n  actuon_firmware tools/examples/demo/arm.actuon\n";

int main(int argument_count, char** arguments) {
  if (argument_count != 2) {
    fputs(usage, stderr);
    return 2;
  }
  if (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0) {
    fputs(usage, stdout);
    return 0;
  }
  actuon_model* model = NULL;
  actuon_status status = open_model(arguments[1], &model);
  if (status == ACTUON_OK) {
    status = control(model);
    actuon_model_close(model);
  }
  if (status != ACTUON_OK) {
    fprintf(stderr, "%s: %s\n", actuon_status_name(status), error.message);
  }
  return status == ACTUON_OK ? 0 : 1;
}
