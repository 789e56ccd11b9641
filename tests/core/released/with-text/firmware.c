/* Firmware that was written against the release with text, guidance, YUV frames and joints by name.
 * Neither it nor the header beside it is ever edited. It is compiled against that header, and again
 * against today's. Each struct ends at a page that may not be touched.
 *
 *     released_text_firmware FOLDER_OF_BUNDLES cpu|reference|cuda
 */
#include <actuon.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef WITH_RELEASED_HEADER
_Static_assert(sizeof(actuon_control) == 88 && sizeof(actuon_model_info) == 200,
               "this must see the released header, not today's");
#endif

static unsigned char memory[16 << 20];
static actuon_error error;
static const actuon_backend* backend;

static void require(int holds, const char* what, int line) {
  if (!holds) {
    fprintf(stderr, "line %d: %s does not hold: %s\n", line, what, error.message);
    exit(1); /* NOLINT(concurrency-mt-unsafe) */
  }
}
#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CALL(function, ...) REQUIRE(function(__VA_ARGS__, &error) == ACTUON_OK)

static void* fenced(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return memcpy(pages + page - size, &size, sizeof size);
}
#define FENCED(type) ((type*)fenced(sizeof(type)))

static int are_near(const float* values, const float* expected, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    if (!(fabsf(values[index] - expected[index]) < 1e-5f)) {
      return 0;
    }
  }
  return 1;
}

typedef struct session {
  actuon_model* model;
  actuon_policy* policy;
  actuon_model_info* info;
} session;

static session open_bundle(const char* path, const actuon_expectation* expected,
                           const actuon_control* control) {
  actuon_source* source = FENCED(actuon_source);
  source->path = path;
  actuon_options* options = FENCED(actuon_options);
  options->backend = backend;
  options->flags = ACTUON_KEEP_TEST_CASES;
  options->expected = expected;
  options->control = control;
  options->workers = FENCED(actuon_thread);
  options->timeout_ns = 600000000000;
  actuon_memory* needed = FENCED(actuon_memory);
  CALL(actuon_check, source, memory, sizeof memory);
  CALL(actuon_measure, source, options, needed);
  REQUIRE(needed->host <= sizeof memory);
  options->memory = memory;
  options->memory_bytes = needed->host;

  session opened = {.info = FENCED(actuon_model_info)};
  actuon_test_report* report = FENCED(actuon_test_report);
  CALL(actuon_model_open, source, options, &opened.model);
  CALL(actuon_policy_open, opened.model, &opened.policy);
  CALL(actuon_model_describe, opened.model, opened.info);
  CALL(actuon_self_test, opened.policy, report);
  REQUIRE(report->cases == 2);
  return opened;
}

/* A chunk's action is the state plus (token, mask, weight * greatest weight * previous[1]). */
static void follow_a_task(void) {
  actuon_control* control = FENCED(actuon_control);
  control->guidance_schedule = ACTUON_SCHEDULE_ONES;
  control->guidance_horizon = 2;
  control->max_guidance_weight = 3;
  const session robot = open_bundle("digits.actuon", NULL, control);
  REQUIRE(robot.info->reads_text && !robot.info->fixed_task && robot.info->prompt_tokens == 12);
  REQUIRE(robot.info->real_time_chunking && robot.info->max_guidance_weight == 3);

  actuon_value* state = FENCED(actuon_value);
  state->values = (const float[]){0, 10, 20};
  state->value_count = 3;
  actuon_observation* observation = FENCED(actuon_observation);
  observation->values = state;
  observation->value_count = 1;
  actuon_guidance* guidance = FENCED(actuon_guidance);
  guidance->previous = (const float[]){0, 1, 0, 0, 2, 0, 0, 3, 0};
  guidance->previous_count = 9;
  guidance->delay = 1;

  float chunk[12 * 3];
  CALL(actuon_reset, robot.policy, 0, "cubes");
  CALL(actuon_set_task, robot.policy, "12");
  REQUIRE(actuon_set_task(robot.policy, "1234567890123", &error) == ACTUON_INVALID_ARGUMENT);
  CALL(actuon_predict_chunk, robot.policy, observation, guidance, chunk, 36);
  REQUIRE(are_near(chunk, (const float[]){18, 11, 23, 19, 11, 26, 0, 10, 20}, 9));
  actuon_model_close(robot.model);
}

static actuon_image* image_of(actuon_pixel_format format, uint32_t width, uint32_t height) {
  static const unsigned char pixels[64 * 64];
  actuon_image* image = FENCED(actuon_image);
  image->format = format;
  image->width = width;
  image->height = height;
  image->planes[0] = pixels;
  image->planes[1] = format == ACTUON_NV12 ? pixels : NULL;
  image->pitches[0] = 64;
  return image;
}

/* Of a state and two cameras, in the bundle's order. */
static actuon_observation* observation_of(const float* state, size_t count,
                                          const actuon_image* first, const actuon_image* second) {
  static actuon_value values[3];
  values[0] = (actuon_value){.size = sizeof *values, .values = state, .value_count = count};
  values[1] = (actuon_value){.size = sizeof *values, .input = 1, .image = first};
  values[2] = (actuon_value){.size = sizeof *values, .input = 2, .image = second};
  actuon_observation* observation = FENCED(actuon_observation);
  observation->values = values;
  observation->value_count = 3;
  return observation;
}

static void name_the_joints(void) {
  const char* const names[] = {"elbow.pos", "pan.pos", "lift.pos"};
  actuon_expectation* expected = FENCED(actuon_expectation);
  expected->joint_count = 3;
  expected->joint_names = names;
  expected->robot_type = "simulated_arm";
  expected->flags = ACTUON_ANY_JOINT_ORDER;
  actuon_guards* guards = FENCED(actuon_guards);
  guards->minimum = guards->maximum = (const float[]){3, 1, 2};
  guards->minimum_count = guards->maximum_count = 3;
  actuon_control* control = FENCED(actuon_control);
  control->guards = guards;
  control->joint_names = names;
  control->joint_name_count = 3;
  const session robot = open_bundle("cameras.actuon", expected, control);

  size_t joints[3];
  size_t elements[3];
  const char* name = NULL;
  CALL(actuon_model_map_joints, robot.model, names, 3, joints);
  CALL(actuon_model_map_elements, robot.model, 0, names, 3, elements);
  CALL(actuon_model_element_name, robot.model, 0, 1, &name);
  REQUIRE(joints[0] == 2 && elements[1] == 0 && strcmp(name, "lift.pos") == 0);

  const float state[3] = {0};
  const actuon_observation* observation =
      observation_of(state, 3, image_of(ACTUON_NV12, 48, 28), image_of(ACTUON_YUYV, 24, 16));
  float action[3];
  actuon_step_result* result = FENCED(actuon_step_result);
  CALL(actuon_step, robot.policy, observation, 0, 0, action, 3, result);
  REQUIRE(result->clamped_joints == 3 && are_near(action, (const float[]){1, 2, 3}, 3));
  actuon_model_close(robot.model);
}

/* The two actions that it plays of a chunk are the state's magnitude and its ELU. */
static void draw_and_record(void) {
  const session robot = open_bundle("choices.actuon", NULL, FENCED(actuon_control));
  actuon_draw_info* integers = FENCED(actuon_draw_info);
  actuon_feature* output = FENCED(actuon_feature);
  actuon_joint* joint = FENCED(actuon_joint);
  CALL(actuon_model_draw, robot.model, 2, integers);
  CALL(actuon_model_output, robot.model, 0, output);
  CALL(actuon_model_joint, robot.model, 5, joint);
  REQUIRE(integers->distribution == ACTUON_INTEGER && integers->bound == 6);
  REQUIRE(output->shape[1] == 6 && joint->kind == ACTUON_JOINT_VELOCITY);

  static uint64_t ring[2048];
  size_t bytes = 0;
  CALL(actuon_recording_bytes, robot.model, 2, &bytes);
  REQUIRE(bytes <= sizeof ring);
  CALL(actuon_record, robot.policy, ring, bytes, ACTUON_RECORD_OVERWRITE);

  const float state[] = {-1, 0, 1, 2, 3, 4};
  const float ones[] = {1, 1, 1, 1, 1, 1};
  const actuon_draw draw = {.size = sizeof draw, .values = ones, .value_count = 6};
  actuon_observation* observation =
      observation_of(state, 6, image_of(ACTUON_GRAY8, 3, 2), image_of(ACTUON_BGR8, 2, 1));
  observation->draws = (const actuon_draw[]){draw, draw, draw, draw};
  observation->draw_count = 4;
  float action[6];
  size_t count = 0;
  actuon_freshness freshness = ACTUON_NONE;
  actuon_counters* counters = FENCED(actuon_counters);
  CALL(actuon_step, robot.policy, observation, 0, 0, action, 6, NULL);
  REQUIRE(are_near(action, (const float[]){1, 0, 1, 2, 3, 4}, 6));
  CALL(actuon_read_remaining, robot.policy, action, 6, &count);
  REQUIRE(count == 1 && are_near(action, (const float[]){-0.6321206f, 0, 1, 2, 3, 4}, 6));
  CALL(actuon_sample, robot.policy, 1, action, 6, &freshness);
  CALL(actuon_read_counters, robot.policy, counters);
  REQUIRE(freshness == ACTUON_FRESH && counters->faults == 0);
  actuon_policy_close(robot.policy);
  REQUIRE(memcmp(ring, "ACTUREC\n", 8) == 0);
  actuon_model_close(robot.model);
}

int main(int argument_count, char** arguments) {
  REQUIRE(argument_count == 3 && chdir(arguments[1]) == 0);
  const actuon_backend* backends[] = {actuon_backend_cpu(), actuon_backend_reference(),
                                      actuon_backend_cuda()};
  for (size_t index = 0; index < 3; ++index) {
    if (strcmp(actuon_backend_name(backends[index]), arguments[2]) == 0) {
      backend = backends[index];
    }
  }
  CALL(actuon_backend_probe, backend, 0);
  follow_a_task();
  name_the_joints();
  draw_and_record();
  return 0;
}
