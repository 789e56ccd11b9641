/* The example of docs/c-api.md, "Joints by name". */
#include "tests/core/named_joints.h"

static const char* const names[JOINTS] = {"shoulder", "elbow", "gripper"}; /* The robot's order. */
static size_t state_input, state_places[JOINTS], action_places[JOINTS];

/* Once, after opening. */
bool bind_joints(const actuon_model* model, actuon_error* error) {
  return actuon_model_find_input(model, "observation.state", &state_input, error) == ACTUON_OK &&
         actuon_model_map_elements(model, state_input, names, JOINTS, state_places, error) ==
             ACTUON_OK &&
         actuon_model_map_joints(model, names, JOINTS, action_places, error) == ACTUON_OK;
}

/* Before each step. */
void fill_state(const float* angles, float* state) {
  for (size_t joint = 0; joint < JOINTS; ++joint) {
    state[state_places[joint]] = angles[joint];
  }
}

/* After it. */
void read_action(const float* action, float* targets) {
  for (size_t joint = 0; joint < JOINTS; ++joint) {
    targets[joint] = action[action_places[joint]];
  }
}
