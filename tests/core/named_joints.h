#pragma once

#include <actuon.h>

#ifdef __cplusplus
extern "C" {
#else
#include <stdbool.h>
#endif

enum { JOINTS = 3 };

bool bind_joints(const actuon_model* model, actuon_error* error);
void fill_state(const float* angles, float* state);
void read_action(const float* action, float* targets);

#ifdef __cplusplus
}
#endif
