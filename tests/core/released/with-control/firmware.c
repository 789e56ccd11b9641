/* Firmware that was compiled against the release with the control loop and before text. The header
 * beside it is that release's, and is never edited. Each struct ends at a page that may not be
 * touched.
 *
 *     released_control_firmware BUNDLE
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actuon.h"

_Static_assert(sizeof(actuon_control) == 56, "this must see the released header, not today's");

static unsigned char memory[12 << 20];
static actuon_error error;

static void require(int holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "%s does not hold: %s\n", what, error.message);
    exit(1); /* NOLINT(concurrency-mt-unsafe) */
  }
}
#define REQUIRE(condition) require(condition, #condition)

static void* fenced(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
  return memcpy(pages + page - size, &size, sizeof size);
}
#define FENCED(type) ((type*)fenced(sizeof(type)))

int main(int argument_count, char** arguments) {
  REQUIRE(argument_count == 2);
  actuon_source* source = FENCED(actuon_source);
  source->path = arguments[1];
  actuon_control* control = FENCED(actuon_control);
  control->asynchronous = 1;
  control->guards = FENCED(actuon_guards);
  actuon_options* options = FENCED(actuon_options);
  options->backend = actuon_backend_cpu();
  options->flags = ACTUON_KEEP_TEST_CASES;
  options->control = control;
  options->memory = memory;
  options->memory_bytes = sizeof memory;

  actuon_model* model = NULL;
  actuon_policy* policy = NULL;
  REQUIRE(actuon_model_open(source, options, &model, &error) == ACTUON_OK);
  REQUIRE(actuon_policy_open(model, &policy, &error) == ACTUON_OK);
  actuon_model_info* info = FENCED(actuon_model_info);
  REQUIRE(actuon_model_describe(model, info, &error) == ACTUON_OK);
  REQUIRE(info->size == sizeof *info && info->history == 1 && info->draw_count == 0);
  REQUIRE(actuon_self_test(policy, FENCED(actuon_test_report), &error) == ACTUON_OK);
  REQUIRE(actuon_reset(policy, 0, "", &error) == ACTUON_OK);
  REQUIRE(actuon_set_task(policy, NULL, &error) == ACTUON_OK);
  REQUIRE(actuon_read_counters(policy, FENCED(actuon_counters), &error) == ACTUON_OK);
  actuon_model_close(model);
  return 0;
}
